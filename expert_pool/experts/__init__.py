"""The learners. `interface` says what each must do, and `registry` lists them."""
