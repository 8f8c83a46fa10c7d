// SPDX-License-Identifier: MIT
#include "output/report/line.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/digits.h"
#include "output/report/wakeups.h"

#define TASK_WIDTH 16
#define LATENCY_TASK_WIDTH 8
#define PID_WIDTH 5
#define DELTA_WIDTH 8
/* More than the task, pid, CPU, flags, time and delta can come to. */
#define PREFIX_ROOM (TASK_NAME_MAX + 160 + DIGITS_ROOM)

static const char hex_digits[] = "0123456789abcdef";

struct error *stream_style_init(struct stream_style *style, const struct cpu_stream *stream,
				const struct labels *labels, const struct report_options *options)
{
	*style = (struct stream_style){
		.trace = stream->trace,
		.time = { stream->trace->correction.shown_in_seconds, options->nanoseconds },
	};
	style->flags_column = options->raw ? FLAGS_NUMBER : FLAGS_LETTERS;
	style->resched_flags = TRACE_FLAG_NEED_RESCHED_LAZY | TRACE_FLAG_NEED_RESCHED;
	/* trace-cmd 3.1 has flags only in the latency format, and no letter for a lazy reschedule.
	 */
	if (options->line_format == LINES_3_1) {
		style->flags_column = options->latency_format ? style->flags_column : FLAGS_NONE;
		style->resched_flags = TRACE_FLAG_NEED_RESCHED;
	}
	/* Where a file does not name its clock, trace-cmd's differences are in nanoseconds. */
	style->delta_unit = style->time.in_seconds && !options->nanoseconds &&
					    trace_file_option(stream->trace->file, ID_TRACECLOCK)
				    ? NSEC_PER_USEC
				    : 1;
	style->cpu_len = snprintf(style->cpu, sizeof(style->cpu),
				  options->latency_format ? " %3u" : " [%03u]", stream->cpu);
	put_label(labels, stream->trace, stream->buffer, &style->label);
	return buf_check(&style->label);
}

/* Copies @padded bytes, a constant, which is quicker than copying exactly @len. */
static always_inline char *put_padded(char *at, const char *text, size_t len, size_t padded)
{
	if (unlikely(len > padded))
		return mempcpy(at, text, len);
	return (char *)memcpy(at, text, padded) + len;
}

static char *put_task(char *at, const struct task_name *name, int32_t pid, bool latency_format)
{
	size_t width = latency_format ? LATENCY_TASK_WIDTH : TASK_WIDTH;
	size_t len = latency_format ? MIN(name->len, width) : name->len;

	at = put_spaces(at, width - MIN(len, width));
	at = put_padded(at, name->text, len, TASK_NAME_PADDED);
	/* As in a file's list of names, which cannot hold a newline. */
	for (char *newline; (newline = memchr(at - len, '\n', len));)
		*newline = '?';
	*at++ = '-';

	char *end = put_signed(at, pid);

	put_spaces(end, 0);
	return MAX(end, at + PID_WIDTH);
}

static char *put_kept_task(char *at, struct line_writer *writer, const struct task_name *task,
			   int32_t pid)
{
	struct task_column *column = &writer->columns[(uint32_t)pid % TASK_COLUMNS_KEPT];

	if (likely(column->task == task && column->pid == pid))
		return (char *)memcpy(at, column->text, sizeof(column->text)) + column->len;

	char *end = put_task(at, task, pid, writer->options->latency_format);

	if (end - at <= TASK_COLUMN_PADDED) {
		*column = (struct task_column){ task, pid, end - at };
		memcpy(column->text, at, sizeof(column->text));
	}
	return end;
}

static char *put_optional_count(char *at, int64_t count)
{
	if (count >= 0)
		return put_signed(at, count);
	*at = '.';
	return at + 1;
}

static char *put_flags(char *at, const struct report_line *line, struct common_fields common)
{
	const struct line_type *type = line->type;
	bool swap = line->stream->trace->swap;

	*at++ = ".d"[common.flags & TRACE_FLAG_IRQS_OFF];
	*at++ = ".LNN"[(common.flags & line->stream->resched_flags) / TRACE_FLAG_NEED_RESCHED_LAZY];
	*at++ = ".hsH"[(common.flags & (TRACE_FLAG_HARDIRQ | TRACE_FLAG_SOFTIRQ)) /
		       TRACE_FLAG_HARDIRQ];
	*at++ = ".123456789abcdef"[common.preempt_count & 15];
	*at++ = ".123456789abcdef"[common.preempt_count >> 4];
	for (size_t i = 0; unlikely(i < type->extra_flag_count); i++)
		at = put_optional_count(
			at, field_value(type->extra_flags[i], &line->event.record, swap));
	return at;
}

static char *put_seconds(char *at, struct line_writer *writer, uint64_t ts)
{
	bool nanoseconds = writer->options->nanoseconds;

	if (!nanoseconds)
		ts += NSEC_PER_USEC / 2;
	if (unlikely(ts - writer->second >= NSEC_PER_SEC || ts < writer->second ||
		     !writer->second_len)) {
		writer->second = ts - ts % NSEC_PER_SEC;
		writer->second_len = snprintf(writer->second_text, sizeof(writer->second_text),
					      " %5" PRIu64 ".", ts / NSEC_PER_SEC);
	}

	uint32_t fraction = ts - writer->second;

	at = put_padded(at, writer->second_text, writer->second_len, sizeof(writer->second_text));
	at = put_decimal_fixed(at, fraction / 1000, 6);
	return nanoseconds ? put_decimal_fixed(at, fraction % 1000, 3) : at;
}

static char *put_delta(char *at, const struct report_line *line)
{
	uint64_t unit = line->stream->delta_unit;
	/* Between the times as they are shown. */
	int64_t delta =
		(line->event.record.ts + unit / 2) / unit - (line->previous_ts + unit / 2) / unit;
	char *end = at;

	if (line->has_previous)
		end = put_literal(
			put_signed(delta < 0 ? put_literal(at, "(") : put_literal(at, "(+"), delta),
			")");
	put_spaces(end, 0);
	return MAX(end, at + DELTA_WIDTH) + 1;
}

static char *put_prefix(char *at, struct line_writer *writer, const struct report_line *line)
{
	const struct report_options *options = writer->options;
	struct common_fields common = trace_common_fields(line->stream->trace, &line->event.record);

	at = put_kept_task(at, writer, line->task, common.pid);
	at = put_padded(at, line->stream->cpu, line->stream->cpu_len, STREAM_TEXT_PADDED);
	if (likely(line->stream->flags_column == FLAGS_LETTERS)) {
		*at = ' ';
		at = put_flags(at + !options->latency_format, line, common);
	} else if (line->stream->flags_column == FLAGS_NUMBER) {
		at = put_hex(put_literal(at, "-0x"), common.flags);
	}
	if (line->stream->time.in_seconds)
		at = put_seconds(at, writer, line->event.record.ts);
	else
		at = put_decimal_right(at, line->event.record.ts, 12);
	at = put_literal(at, ": ");
	if (options->show_deltas)
		at = put_delta(at, line);
	return put_padded(at, line->type->heading, line->type->heading_len, HEADING_PADDED);
}

static void put_unknown(const struct report_line *line, struct buf *out)
{
	const struct record *record = &line->event.record;

	if (line->type->id != NO_EVENT_ID)
		buf_printf(out, "id=%u ", line->type->id);
	buf_puts(out, "bytes=");
	for (uint32_t i = 0; i < record->size; i++) {
		char byte[] = { ' ', hex_digits[record->data[i] >> 4],
				hex_digits[record->data[i] & 15] };

		buf_append(out, byte + !i, sizeof(byte) - !i);
	}
}

static always_inline void put_printed(const struct report_line *line, struct buf *out)
{
	line->type->printer->print(line->type->printer, &line->event.record, out);
	if (out->len && out->data[out->len - 1] == '\n')
		out->len--;
}

static never_inline void put_with_guest_symbol(const struct report_line *line, struct buf *out)
{
	const struct line_type *type = line->type;
	size_t start = out->len;

	put_printed(line, out);
	guest_symbols_annotate(
		type->guests, line->event.pid,
		field_bits(type->guest_address, &line->event.record, line->event.type->swap), out,
		start);
}

void put_line_body(const struct report_line *line, struct buf *out)
{
	const struct line_type *type = line->type;
	const struct record *record = &line->event.record;

	switch (type->form) {
	case FORM_PRINTER:
		put_printed(line, out);
		if (unlikely(line->has_detail))
			put_wait(line->detail, out);
		break;
	case FORM_GUEST_ADDRESS:
		put_with_guest_symbol(line, out);
		break;
	case FORM_UNKNOWN:
		put_unknown(line, out);
		break;
	case FORM_FUNCTION:
		put_function_call(&type->ftrace, record, line->detail, out);
		break;
	case FORM_FUNCTION_REPEATS:
		put_function_repeats(&type->ftrace, record, line->stream->time, out);
		break;
	case FORM_KERNEL_STACK:
		put_kernel_stack(&type->ftrace, record, out);
		break;
	case FORM_USER_STACK:
		put_user_stack(&type->ftrace, record, out);
		break;
	case FORM_GRAPH_ENTRY:
		put_graph_line(&type->ftrace, record, line->has_detail ? GRAPH_LEAF : GRAPH_OPEN,
			       line->detail, out);
		if (line->has_detail && type->graph_exit->ftrace.result)
			put_graph_result(&type->graph_exit->ftrace, line->result, out);
		break;
	case FORM_GRAPH_EXIT:
		put_graph_line(&type->ftrace, record, GRAPH_CLOSE,
			       graph_duration(&type->ftrace, record), out);
		break;
	}
}

static void put_loss(const struct record *record, struct buf *out)
{
	if (record->lost == LOST_UNCOUNTED)
		buf_printf(out, "CPU:%u [EVENTS DROPPED]\n", record->cpu);
	else
		buf_printf(out, "CPU:%u [%" PRId64 " EVENTS DROPPED]\n", record->cpu, record->lost);
}

static always_inline bool has_newline(const void *name)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	uint64_t words[COMM_SIZE / sizeof(uint64_t)];

	memcpy(words, name, sizeof(words));
	words[0] ^= ones * '\n';
	words[1] ^= ones * '\n';
	return zero_bytes(&words[0]) | zero_bytes(&words[1]);
}

/* It may say yes for what follows a name's end. */
static bool may_have_newline_in_name(const struct report_line *line)
{
	const struct record *record = &line->event.record;
	const struct line_type *type = line->type;
	bool found = false;

	for (size_t i = 0; i < type->name_count; i++) {
		uint64_t offset = type->name_offsets[i];

		found |= !offset || offset + COMM_SIZE > record->size ||
			 has_newline(record->data + offset);
	}
	return found;
}

static void escape_newlines(struct buf *out, size_t from)
{
	if (out->failed || !memchr(out->data + from, '\n', out->len - from))
		return;

	auto_buf struct buf text = { 0 };

	buf_append(&text, out->data + from, out->len - from);
	out->len = from;
	out->failed |= text.failed;
	for (size_t i = 0; i < text.len; i++)
		if (text.data[i] == '\n')
			buf_puts(out, "\\x0a");
		else
			buf_putc(out, text.data[i]);
}

static void put_page_start(const struct report_options *options, uint32_t cpu,
			   const struct record_place *place, struct buf *out)
{
	buf_printf(out, "CPU:%u [SUBBUFFER START]", cpu);
	if (options->show_places && place->page_offset)
		buf_printf(out, " [%" PRIu64 ":0x%" PRIx64 "]", place->page_ts, place->page_offset);
	else if (options->show_places)
		buf_printf(out, " [%" PRIu64 "]", place->page_ts);
	buf_putc(out, '\n');
}

static always_inline void put_label_and_loss(const struct report_line *line, struct buf *out)
{
	if (line->stream->label.len)
		buf_append(out, line->stream->label.data, line->stream->label.len);
	/* As in trace-cmd, a loss takes the label, and leaves its event with none. */
	if (unlikely(line->event.record.lost))
		put_loss(&line->event.record, out);
}

void put_line(struct line_writer *writer, const struct report_line *line, struct buf *out)
{
	put_label_and_loss(line, out);

	char *at = buf_reserve(out, PREFIX_ROOM + line->type->heading_len + HEADING_PADDED);

	if (!at)
		return;
	buf_commit(out, put_prefix(at, writer, line));

	size_t body = out->len;

	put_line_body(line, out);
	if (unlikely(may_have_newline_in_name(line)))
		escape_newlines(out, body);
	buf_putc(out, '\n');
}

/* It wraps put_line(), whose parts are inlined only while that is their one caller. */
void put_placed_line(struct line_writer *writer, const struct report_line *line,
		     const struct record_place *place, struct buf *out)
{
	struct stream_style unlabelled = *line->stream;
	struct report_line rest = *line;

	put_label_and_loss(line, out);
	if (place->is_first)
		put_page_start(writer->options, line->event.record.cpu, place, out);
	unlabelled.label.len = 0;
	rest.stream = &unlabelled;
	rest.event.record.lost = 0;
	put_line(writer, &rest, out);
	if (!writer->options->show_places || out->failed)
		return;
	out->len--;
	buf_printf(out, " [%u:0x%x:%u]\n", place->delta, place->offset, line->event.record.size);
}
