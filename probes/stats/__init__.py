"""Statistics on reasoning lengths. All are paired by probe and work on logarithms."""
