"""One module for each tab, imported when the tab is first opened."""
