#include "session/flight/marks.h"

#include "format/encode.h"

/* Far above the kernel's ids, and the highest that KernelShark can show. */
#define LAST_ID 32767
#define TEXT_OFFSET 12

static const char *const names[] = {
	[MARK_TRIGGER] = "flyrec_trigger",
	[MARK_SHORT_WINDOW] = "flyrec_short_window",
};

struct error *marks_describe(struct metadata *metadata)
{
	auto_buf struct buf text = { 0 };

	for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++) {
		text.len = 0;
		buf_printf(
			&text,
			"name: %s\nID: %zu\nformat:\n"
			"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
			"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
			"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
			"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
			"\tfield:__data_loc char[] text;\toffset:8;\tsize:4;\tsigned:0;\n\n"
			"print fmt: \"%%s\", __get_str(text)\n",
			names[kind], LAST_ID - kind);
		TRY(buf_check(&text));
		TRY(metadata_add_format(metadata, "flyrec", text.data, text.len));
	}
	return NULL;
}

struct error *mark_encode(const struct mark *mark, struct buf *event)
{
	event->len = 0;
	encode_u16(event, LAST_ID - mark->kind, false);
	encode_u16(event, 0, false);
	encode_u32(event, mark->pid, false);
	encode_u32(event, (strlen(mark->text) + 1) << 16 | TEXT_OFFSET, false);
	encode_string(event, mark->text);
	buf_fill(event, 0, roundup(event->len, sizeof(uint32_t)) - event->len);
	return buf_check(event);
}
