#include "query/diff/student.h"

#include <math.h>
#include <stdbool.h>

#define BISECTIONS 50

/* The probability between -t and t is a finite series in the angle atan(t / √freedom). */
static double probability_within(double angle, size_t freedom)
{
	bool is_odd = freedom % 2;
	double cosine = cos(angle);
	double term = is_odd ? cosine : 1;
	double sum = 0;
	for (size_t power = is_odd; power + 2 <= freedom; power += 2) {
		sum += term;
		term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
	}
	return is_odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_width(double confidence, size_t freedom)
{
	double low = 0;
	double high = M_PI_2;
	for (int i = 0; i < BISECTIONS; i++) {
		double middle = (low + high) / 2;
		if (probability_within(middle, freedom) < confidence)
			low = middle;
		else
			high = middle;
	}
	return sqrt((double)freedom) * tan(high);
}
