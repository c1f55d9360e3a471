/* C++'s operator new and operator delete. */
#pragma once

/* Looks for the real ones now, while no other thread can hold the loader's lock. */
void hooks_new_prepare(void);
