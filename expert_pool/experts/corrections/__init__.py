"""Recent mistakes, put right for close copies: `expert` keeps them, and `minhash` recognises a copy."""
