#include "timeline/live-trace.h"

static struct error *add_formats(struct catalog *catalog, const struct metadata *metadata,
				 const struct event_system *system)
{
	TRY(buf_check(&system->formats));
	for (struct format_text format = { 0 }; metadata_next_format(metadata, system, &format);) {
		struct error *err =
			catalog_add_format(catalog, system->name, format.text, format.len);

		if (err && error_kind(err) == ERR_NOMEM)
			return err;
		/* Its events still show, by id, as bytes. */
		error_free(err);
	}
	return NULL;
}

struct error *live_catalog_create(struct metadata *metadata, struct catalog **out)
{
	scoped(catalog) struct catalog *catalog = NULL;
	auto_buf struct buf strings = { 0 };

	metadata_join_strings(metadata, &strings);
	TRY(buf_check(&strings));
	TRY(catalog_create(metadata->abi, buf_string(&metadata->kallsyms), buf_string(&strings),
			   &catalog));
	array_for_each(system, &metadata->systems)
		TRY(add_formats(catalog, metadata, system));
	*out = take_ptr(&catalog);
	return NULL;
}

static struct error *copy_buffers(struct trace_file *file, const struct metadata *metadata)
{
	array_for_each(info, &metadata->buffers) {
		struct trace_buffer *buffer = array_push(&file->buffers);

		if (!buffer)
			return error_nomem();
		buffer->info = (struct buffer_info){ strdup(info->name), strdup(info->clock),
						     info->page_size };
		if (!buffer->info.name || !buffer->info.clock)
			return error_nomem();
	}
	return NULL;
}

static struct error *copy_options(struct trace_file *file, const struct metadata *metadata)
{
	array_for_each(option, &metadata->options) {
		struct trace_option *copy = array_push(&file->options);

		if (!copy)
			return error_nomem();
		*copy = (struct trace_option){ option->id, option->size, malloc(option->size + 1) };
		if (!copy->data)
			return error_nomem();
		memcpy(copy->data, option->data, option->size + 1);
	}
	return NULL;
}

struct error *live_trace_create(struct metadata *metadata, const struct notifier *notifier,
				struct trace **out)
{
	scoped(trace) struct trace *trace = calloc(1, sizeof(*trace));
	struct trace_file *file = trace ? malloc(sizeof(*file)) : NULL;

	if (!file)
		return error_nomem();
	*file = (struct trace_file){
		.path = strdup("the recording"),
		.fd = -1,
		.notifier = notifier,
		.abi = metadata->abi,
		.cpu_count = metadata->cpu_count,
	};
	trace->file = file;
	trace->swap = file->abi.swap;
	if (!file->path)
		return error_nomem();
	TRY(copy_buffers(file, metadata));
	TRY(copy_options(file, metadata));
	TRY(live_catalog_create(metadata, &trace->catalog));
	TRY(correction_init(&trace->correction, file, &(struct correction_options){ 0 }));
	*out = take_ptr(&trace);
	return NULL;
}

struct error *live_trace_add_cpu(struct trace *trace, uint32_t buffer, uint32_t cpu)
{
	struct cpu_data *data = array_push(&trace->file->buffers.items[buffer].cpus);

	if (!data)
		return error_nomem();
	data->cpu = cpu;
	return NULL;
}
