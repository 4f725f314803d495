"""What many sessions suggest about a model's thinking. `curves` and `changes` ask the two questions.

`sums`, `stored`, `results`, `standing` and `wording` load no numpy, so that light entry points can use them.
"""
