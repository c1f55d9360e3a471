/* Spins under overloads, a template, an operator and an inlined method. */
#include "spin.h"

namespace geometry
{
template <typename T> struct Grid {
	FRAME void fill(T, const char *) const
	{
		spin(40);
	}

	INLINED void refresh(long)
	{
		spin(40);
	}

	FRAME void operator()(int)
	{
		refresh(0);
	}
};

FRAME void scale(int)
{
	spin(40);
}

FRAME void scale(double)
{
	spin(40);
}
} // namespace geometry

FRAME int main()
{
	geometry::Grid<float> grid;
	grid.fill(0, "");
	grid(0);
	geometry::scale(1);
	geometry::scale(1.0);
}
