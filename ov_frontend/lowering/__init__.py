"""From a decoded graph to an `ov.Model`."""
