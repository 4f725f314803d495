"""Reading values out of text in any language: numbers, units, dates and options. Nothing is evaluated."""
