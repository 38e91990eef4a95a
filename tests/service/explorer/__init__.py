"""The explorer in real browsers, against real servers. It is a package so that its files share them."""
