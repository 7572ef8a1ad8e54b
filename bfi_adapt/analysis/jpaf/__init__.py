"""The metrics of the JPAF paper. As there, they are in percent."""
