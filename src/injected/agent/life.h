#pragma once

/* For a child that has memory of its own, however it was made. */
void life_enter_child(void);
