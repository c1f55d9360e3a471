/* Writes Tally's own format, to convert, merge or narrow profiles. */
#include "formats/exporters.h"
#include "profile/writer.h"

bool tally_export(struct query *query, FILE *out, GError **error)
{
	AUTO(profile_writer)
	writer = profile_writer_new(query->profile, fileno(out), "the profile");
	return profile_writer_finish(writer, error);
}
