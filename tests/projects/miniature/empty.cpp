// Nothing is exported, so no import library is made, and Ninja links it anew every time.
