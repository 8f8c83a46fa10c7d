// SPDX-License-Identifier: MIT
#include "sources/annotations/writer.h"

#include "session/soft/events.h"
#include "sources/annotations/span-args.h"

#define BUFFER_SIZE (8 * MiB)
#define ADVICE \
	"a thread was annotating faster than its ring was read, or from a signal handler within another call; annotate less, or have flyrec read ahead of other tasks, with -r 50"
#define VALUE_SIZE sizeof(uint64_t)
/* trace-cmd's readers cannot print a double. */
#define DIGITS_SIZE 32

/* Each has its name first. */
enum annotation_shape {
	SHAPE_NAME,
	SHAPE_SPAN,
	SHAPE_SPAN_BEGIN,
	SHAPE_ASYNC,
	SHAPE_ASYNC_BEGIN,
	SHAPE_INTEGER,
	SHAPE_REAL,
	SHAPE_FUNCTION,
	SHAPE_KEYED_FUNCTION,
};

static const struct {
	const char *name;
	enum annotation_shape shape;
} kinds[UNIT_KIND_COUNT] = {
	[UNIT_SPAN_BEGIN] = { "span_begin", SHAPE_SPAN_BEGIN },
	[UNIT_SPAN_END] = { "span_end", SHAPE_SPAN },
	[UNIT_ASYNC_BEGIN] = { "async_begin", SHAPE_ASYNC_BEGIN },
	[UNIT_ASYNC_END] = { "async_end", SHAPE_ASYNC },
	[UNIT_MARK] = { "mark" },
	[UNIT_COUNTER] = { "counter", SHAPE_INTEGER },
	[UNIT_COUNTER_REAL] = { "counter_real", SHAPE_REAL },
	[UNIT_THREAD_NAME] = { "thread_name" },
	[UNIT_PY_CALL] = { "py_call", SHAPE_FUNCTION },
	[UNIT_PY_RETURN] = { "py_return", SHAPE_FUNCTION },
	[UNIT_PY_TASK] = { "py_task", SHAPE_KEYED_FUNCTION },
	[UNIT_PY_SUSPEND] = { "py_suspend", SHAPE_KEYED_FUNCTION },
	[UNIT_PY_RESUME] = { "py_resume", SHAPE_KEYED_FUNCTION },
	[UNIT_PY_DISPLACED] = { "py_displaced" },
	[UNIT_THREAD_END] = { "thread_end" },
};

static struct error *describe(struct annotation_writer *writer, struct metadata *metadata)
{
	const uint32_t pointer = writer->abi.long_size, rest = SOFT_HEADER_SIZE + pointer;
	const struct soft_field name = { SOFT_STRING, "name", SOFT_HEADER_SIZE, pointer };
	const struct soft_field token = { "u64", "token", rest, VALUE_SIZE };
	const struct soft_field id = { "u64", "id", rest, VALUE_SIZE };
	const struct soft_field tgid = { "pid_t", "tgid", rest + VALUE_SIZE, sizeof(pid_t), true };
	const struct soft_field module = { SOFT_STRING, "module", rest, pointer };
	const struct soft_field file = { SOFT_STRING, "file", rest + pointer, pointer };
	const struct soft_field line = { "u32", "line", rest + 2 * pointer, sizeof(uint32_t) };
	const struct soft_field key = { "u64", "key", line.offset + line.size, VALUE_SIZE };
	const struct {
		const char *print;
		struct soft_field fields[6];
	} shapes[] = {
		[SHAPE_NAME] = { "\"%s\", REC->name", { name } },
		[SHAPE_SPAN] = { "\"%s\", REC->name", { name, token } },
		/* The field "args" is the rest of the event, so it takes no room if it is empty. */
		[SHAPE_SPAN_BEGIN] = { "\"%s%s\", REC->name, REC->args",
				       { name, token, { "char", "args[]", rest + VALUE_SIZE } } },
		[SHAPE_ASYNC] = { "\"%s id=%llu\", REC->name, REC->id", { name, id, tgid } },
		[SHAPE_ASYNC_BEGIN] = { "\"%s id=%llu%s\", REC->name, REC->id, REC->args",
					{ name,
					  id,
					  tgid,
					  { "char", "args[]", tgid.offset + tgid.size } } },
		[SHAPE_INTEGER] = { "\"%s=%lld\", REC->name, REC->value",
				    { name, { "s64", "value", rest, VALUE_SIZE, true } } },
		[SHAPE_REAL] = { "\"%s=%s\", REC->name, REC->value",
				 { name, { "char", "value[32]", rest, DIGITS_SIZE } } },
		[SHAPE_FUNCTION] = { "\"%s module=%s file=%s line=%u\", REC->name, REC->module, "
				     "REC->file, REC->line",
				     { name, module, file, line } },
		[SHAPE_KEYED_FUNCTION] = { "\"%s module=%s key=%llx\", REC->name, REC->module, REC->key",
					   { name, module, file, line, key } },
	};

	for (size_t kind = 0; kind < UNIT_KIND_COUNT; kind++) {
		const struct soft_format format = { "flyrec", kinds[kind].name,
						    shapes[kinds[kind].shape].fields,
						    shapes[kinds[kind].shape].print };

		for (const struct soft_field *field = format.fields; field->type; field++)
			writer->sizes[kind] = field->offset + field->size;
		if (format.name)
			TRY(soft_format_add(metadata, &format, &writer->ids[kind]));
	}
	return NULL;
}

struct error *annotation_writer_open(struct annotation_writer *writer, struct polled_source *polled,
				     const struct source_context *context)
{
	const struct soft_buffer_config config = {
		"app",	MAX(sysconf(_SC_NPROCESSORS_CONF), 1), BUFFER_SIZE, .waits_for_room = true,
		ADVICE, .has_uncounted_losses = true
	};

	writer->abi = context->metadata->abi;
	TRY(describe(writer, context->metadata));
	return polled_source_open_buffer(polled, &config, context, &writer->buffer);
}

static char *put_string(struct trace_abi abi, char *at, uint32_t address)
{
	soft_event_put_string(at, address, abi);
	return at + abi.long_size;
}

static always_inline void fill(const struct annotation_writer *writer, char *event,
			       struct annotation annotation, pid_t tgid)
{
	const struct trace_abi abi = writer->abi;
	const uint16_t id = writer->ids[annotation.kind];
	char *end = put_string(abi, event + SOFT_HEADER_SIZE, annotation.meaning.name);

	soft_event_begin(event, id, annotation.tid);
	switch (kinds[annotation.kind].shape) {
	case SHAPE_NAME:
		break;
	case SHAPE_ASYNC:
	case SHAPE_ASYNC_BEGIN:
		memcpy(mempcpy(end, &annotation.value, VALUE_SIZE), &tgid, sizeof(tgid));
		break;
	case SHAPE_SPAN:
	case SHAPE_SPAN_BEGIN:
	case SHAPE_INTEGER:
		memcpy(end, &annotation.value, VALUE_SIZE);
		break;
	case SHAPE_REAL:
		print_double(memset(end, 0, DIGITS_SIZE), DIGITS_SIZE, annotation.value);
		break;
	case SHAPE_KEYED_FUNCTION:
		memcpy(event + writer->sizes[annotation.kind] - VALUE_SIZE, &annotation.value,
		       VALUE_SIZE);
		__attribute__((fallthrough));
	case SHAPE_FUNCTION:
		end = put_string(abi, end, annotation.meaning.module);
		end = put_string(abi, end, annotation.meaning.file);
		memcpy(end, &annotation.meaning.line, sizeof(uint32_t));
	}
}

static void put(const struct annotation_writer *writer, struct soft_run *run,
		struct annotation annotation, pid_t tgid)
{
	char *event =
		soft_run_add(run, annotation.cpu, annotation.ts, writer->sizes[annotation.kind]);

	if (event)
		fill(writer, event, annotation, tgid);
}

static never_inline void put_with_args(const struct annotation_writer *writer,
				       struct ring_reader *reader, struct annotation begin)
{
	const char *args = reader->args.data + reader->first_args;
	const size_t fixed = writer->sizes[begin.kind], size = strlen(args) + 1;
	char event[UINT8_MAX + LONGEST_SPAN_ARGS + sizeof(uint32_t)];

	reader->first_args += size;
	fill(writer, event, begin, reader->tgid);
	memset(mempcpy(event + fixed, args, size), 0, sizeof(uint32_t));
	soft_buffer_add(writer->buffer, begin.cpu, begin.ts, event,
			roundup(fixed + size, sizeof(uint32_t)));
}

/* Every call has a py_call, and py_task comes before that. */
static never_inline void put_task(const struct annotation_writer *writer, struct soft_run *run,
				  struct annotation call, pid_t tgid)
{
	put(writer, run, call, tgid);
	call.kind = UNIT_PY_CALL;
	put(writer, run, call, tgid);
}

void annotation_writer_merge(struct annotation_writer *writer, struct ring_reader *const *readers,
			     struct heap_entry *room, size_t count, uint64_t horizon)
{
	struct soft_run run = { writer->buffer };
	struct heap heap = { room };
	const struct annotation *next;

	for (uint32_t i = 0; i < count; i++) {
		next = ring_reader_next(readers[i]);
		if (next)
			heap_push(&heap, (struct heap_entry){ next->ts, i });
	}
	while (heap.count && room->ts <= horizon) {
		struct ring_reader *reader = readers[room->index];

		next = ring_reader_next(reader);
		if (next->kind == UNIT_LOSS) {
			soft_run_end(&run);
			soft_buffer_lose(writer->buffer, next->cpu, next->value);
		} else if (unlikely(next->has_args)) {
			soft_run_end(&run);
			put_with_args(writer, reader, *next);
		} else if (unlikely(next->kind == UNIT_PY_TASK)) {
			put_task(writer, &run, *next, reader->tgid);
		} else if (next->kind) {
			put(writer, &run, *next, reader->tgid);
		}
		reader->first++;
		next = ring_reader_next(reader);
		if (next)
			heap_replace_first(&heap, (struct heap_entry){ next->ts, room->index });
		else
			heap_pop(&heap);
	}
	soft_run_end(&run);
}
