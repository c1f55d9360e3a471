#include "runtimes/image_tables.h"

#include "runtimes/go_exit.h"
#include "runtimes/go_table.h"

struct frame_table *image_tables_open(const struct image_file *file)
{
	SCOPED(image_file_use) use = image_file_use(file);
	return frame_table_new(file, go_table_new(file));
}

bool image_tables_is_planted_return(const struct image_file *file, uint64_t address)
{
	return go_exit_is_at(file, address);
}
