"""The servers that answer clients directly: the HTTP API in `http/` and SpamAssassin's protocol in `spamd/`.

`serving` starts them. The other modules are what they share, such as options, limits and calls to the model.
"""
