#include "output/text-output.h"

#include "base/io.h"
#include "base/terminal.h"

struct error *text_output_flush(const struct text_output *output, struct buf *text)
{
	auto_buf struct buf escaped = { 0 };
	const struct buf *shown = output->is_terminal ? &escaped : text;

	TRY(buf_check(text));
	if (output->is_terminal && text->len)
		buf_append_for_terminal(&escaped, text->data, text->len);
	TRY(buf_check(&escaped));

	struct error *err = write_all(output->fd, shown->data, shown->len);

	text->len = 0;
	return error_wrap(err, "the output");
}
