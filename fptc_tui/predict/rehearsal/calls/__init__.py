"""What a rehearsal does with each kind of call that it intercepts."""
