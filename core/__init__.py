"""Records, the session fold, depth proxies, settings and the store."""
