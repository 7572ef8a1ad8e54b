"""Reports as one HTML file each, which needs neither a network nor JavaScript."""
