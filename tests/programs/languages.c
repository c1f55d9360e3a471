/* Spins under the symbols of other languages. With GNAT it has the signs of the Ada unit mesh. */
#include "spin.h"

#define FUNCTION(name, symbol)           \
	void name(void) __asm__(symbol); \
	FRAME void name(void)            \
	{                                \
		spin(10);                \
	}

FUNCTION(in_ocaml, "camlO__spin_leaf_81")
FUNCTION(in_d, "_D6shapes6middleFiZd")
FUNCTION(in_fortran, "__physics_MOD_relax")
FUNCTION(in_ada, "mesh__cells__relax__2")
FUNCTION(in_c, "foo__bar")

short mesh__cells_E;
#ifdef GNAT
int binder_count __asm__("__gnat_binder_ss_count");
#endif

int main(void)
{
	in_ocaml(), in_d(), in_fortran(), in_ada(), in_c();
	return 0;
}
