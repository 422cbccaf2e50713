"""From files to matrices that a model can fit."""
