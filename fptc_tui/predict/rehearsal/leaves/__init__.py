"""What becomes of a leaf's fit: it really runs if it is cheap, and otherwise gets a stand-in."""
