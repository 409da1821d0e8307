"""What compiled code is made with: the compiler, a few processor instructions, and hash tables."""
