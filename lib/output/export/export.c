#include "output/export/export.h"

#include "base/io.h"
#include "format/output-file.h"

struct error *export_write(const struct export_job *job, struct buf *bytes)
{
	TRY(buf_check(bytes));

	struct error *err = write_all(job->fd, bytes->data, bytes->len);

	bytes->len = 0;
	return explain_write_error(err, job->output_name);
}
