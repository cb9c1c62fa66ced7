"""Every accepted kind of distribution behind one interface, which is all that integration sees."""
