"""Parts that several tabs and forms share."""
