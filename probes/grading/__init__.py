"""Whether a reply's answer is a probe's key: right, wrong, or ungraded where that cannot be told."""
