#pragma once

/* The emulator's own function of this name, or NULL. */
void *own_function(const char *name);
/* As own_function; but for a name that it lacks, a function that records a gap. */
void *stand_in_for(const char *name);
