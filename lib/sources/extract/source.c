// SPDX-License-Identifier: MIT
/* The life of the extract source: which buffers, and which part of each. */
#include "kernel/persistent.h"
#include "kernel/setting.h"
#include "kernel/snapshot.h"
#include "kernel/tracer.h"
#include "sources/extract/internal.h"

static struct extract_source *extract_of(struct source *source)
{
	return container_of(source, struct extract_source, source);
}

static void choose_snapshot(struct extract_buffer *buffer)
{
	if (!snapshot_is_allocated(&buffer->instance))
		return;
	buffer->part = EXTRACT_SNAPSHOT;
	/* Otherwise, opening the live buffer's text would stop the tracing. */
	if (setting_is(buffer->instance.dir, "options/pause-on-trace", "0"))
		buffer->swapped_with = "trace";
}

static struct error *choose_live(struct extract_source *extract, struct extract_buffer *buffer)
{
	const struct instance *instance = &buffer->instance;

	buffer->part = EXTRACT_LIVE;
	buffer->swapped_with = snapshot_is_allocated(instance) ? "snapshot" : NULL;
	TRY(instance_is_running(instance, &buffer->is_running));
	if (buffer_is_held(extract->tracing, instance->name))
		notify(extract->context.notifier, NOTICE_WARNING,
		       "%s; it will report the events taken here as lost",
		       buffer_describe_holder(instance).text);
	return NULL;
}

static struct error *choose_part(struct extract_source *extract, struct extract_buffer *buffer)
{
	const struct extract_config *config = extract->config;
	const char *name = buffer->instance.name;
	struct short_text title = buffer_title(name);
	auto_buf struct buf tracer = { 0 };

	TRY(setting_read(buffer->instance.dir, "current_tracer", &tracer));
	if (config->tracer && strcmp(config->tracer, tracer.data))
		notify(extract->context.notifier, NOTICE_WARNING,
		       "-p: the tracer of %s is %s, not %s", title.text, tracer.data,
		       config->tracer);
	if (tracer_is_latency(tracer.data))
		return extract_latency(extract, &buffer->instance);
	if (!config->snapshot)
		return choose_live(extract, buffer);
	choose_snapshot(buffer);
	if (buffer->part == EXTRACT_SNAPSHOT)
		return NULL;

	struct error *err = error_new(ERR_UNSUPPORTED, "-s: %s has no snapshot", title.text);

	if (!config->buffers.all_instances)
		return error_advise(err, "'flyrec snapshot -s%s%s' takes one", *name ? " -B " : "",
				    name);
	warn_if_failed(extract->context.notifier, err);
	return NULL;
}

struct error *extract_has_content(const struct instance *instance, bool *has)
{
	auto_buf struct buf tracer = { 0 };
	struct cpu_stats total;

	TRY(setting_read(instance->dir, "current_tracer", &tracer));
	TRY(instance_sum_stats(instance, &total));
	*has = total.unread || tracer_is_latency(tracer.data);
	return NULL;
}

struct error *extract_list_buffers(struct tracing *tracing, const struct buffer_choice *choice,
				   struct string_list *out)
{
	struct buffer_choice wider = *choice;

	wider.top |= choice->all_instances && tracing_has_unsaved_events(tracing, "");
	return buffer_list_chosen(tracing, &wider, out);
}

static struct error *open_buffers(struct extract_source *extract)
{
	auto_string_list struct string_list chosen = { 0 };

	TRY(extract_list_buffers(extract->tracing, &extract->config->buffers, &chosen));
	/* With no instance, "all" means the top buffer. */
	if (!chosen.names.count)
		TRY(string_list_add(&chosen, ""));
	array_for_each(name, &chosen.names) {
		struct extract_buffer *buffer = array_push(&extract->buffers);

		if (!buffer)
			return error_nomem();
		TRY(instance_open(&buffer->instance, extract->tracing, *name));
		extract->findings->is_killed |= tracing_has_unsaved_events(extract->tracing, *name);
	}
	return extract_choose_boot(extract);
}

static struct error *choose_parts(struct extract_source *extract)
{
	bool has_any = false;

	array_for_each(buffer, &extract->buffers) {
		TRY(choose_part(extract, buffer));
		has_any |= buffer->part != EXTRACT_NOTHING;
	}
	if (extract->context.metadata->latency.len)
		return NULL;
	if (extract->config->text_option_count)
		notify(extract->context.notifier, NOTICE_WARNING,
		       "-O has no effect, since there is no latency trace");
	return has_any ? NULL : error_new(ERR_UNSUPPORTED, "-s: no buffer has a snapshot");
}

static struct error *open_streams(struct extract_source *extract, struct extract_buffer *buffer)
{
	struct metadata *metadata = extract->context.metadata;
	const struct instance *instance = &buffer->instance;
	auto_buf struct buf clock = { 0 };
	uint32_t page_size, index;

	TRY(setting_read(instance->dir, "trace_clock", &clock));
	TRY(instance_page_size(instance, &page_size));
	TRY(metadata_add_buffer(metadata, instance->name, clock.data, page_size, &index));
	for (uint32_t cpu = 0; cpu < extract->tracing->cpu_count; cpu++) {
		if (!cpu_set_has(&extract->tracing->cpus, cpu))
			continue;

		struct extract_stream *stream = malloc(sizeof(*stream));
		struct stream **last = stream ? array_push(&extract->source.streams) : NULL;

		if (!last) {
			free(stream);
			return error_nomem();
		}
		*last = &stream->stream;
		*stream = (struct extract_stream){
			.stream = { .buffer = index, .cpu = cpu, .page_size = page_size },
			.instance = instance,
			.abi = &metadata->abi,
			.source = extract,
			.part = buffer->part,
			.swapped_with = buffer->swapped_with,
		};
		TRY(extract_stream_open(stream));
		extract->findings->bytes += stream->bytes;
	}
	return NULL;
}

static void warn_of_mixed_clocks(const struct extract_source *extract)
{
	const struct metadata *metadata = extract->context.metadata;
	const struct buffer_info *first = metadata->buffers.items;

	array_for_each(buffer, &metadata->buffers)
		if (strcmp(buffer->clock, first->clock))
			notify(extract->context.notifier, NOTICE_WARNING,
			       "%s has the clock %s and %s has %s, so their times do not compare",
			       buffer_title(first->name).text, first->clock,
			       buffer_title(buffer->name).text, buffer->clock);
}

static struct error *extract_setup(struct source *source, const struct source_context *context)
{
	struct extract_source *extract = extract_of(source);

	extract->context = *context;
	TRY(choose_parts(extract));
	array_for_each(buffer, &extract->buffers)
		TRY(open_streams(extract, buffer));
	warn_of_mixed_clocks(extract);
	if (extract->findings->is_killed)
		TRY(metadata_mark_cut(
			context->metadata,
			"its recorder was killed, and these are the events that it had not read"));
	return extract_collect_first(extract);
}

/* Tracing goes on, or stays off. */
static struct error *leave_tracing_alone(struct source *source)
{
	(void)source;
	return NULL;
}

static struct error *extract_finish(struct source *source)
{
	struct extract_source *extract = extract_of(source);

	array_for_each(buffer, &extract->buffers)
		if (buffer->boot_info.len && !buffer->is_running)
			warn_if_failed(extract->context.notifier,
				       instance_note_this_boot(&buffer->instance));
	return extract_collect_last(extract);
}

static struct error *extract_destroy(struct source *source)
{
	struct extract_source *extract = extract_of(source);

	array_for_each(base, &source->streams) {
		struct extract_stream *stream = container_of(*base, struct extract_stream, stream);

		extract_stream_close(stream);
		free(stream);
	}
	array_for_each(buffer, &extract->buffers)
		extract_buffer_close(buffer);

	free((void *)source->streams.items);
	free(extract->buffers.items);
	buf_release(&extract->saved_cmdlines);
	fd_leave_scope(&extract->kallsyms_fd);
	pthread_mutex_destroy(&extract->formats_lock);
	free(extract);
	return NULL;
}

static const struct source_ops extract_ops = {
	.setup = extract_setup,
	.start = leave_tracing_alone,
	.stop = leave_tracing_alone,
	.finish = extract_finish,
	.destroy = extract_destroy,
};

struct error *extract_source_create(const struct extract_config *config, struct tracing *tracing,
				    struct extract_findings *findings, struct source **out)
{
	TRY(extract_check_text_options(config));

	struct extract_source *extract = malloc(sizeof(*extract));

	if (!extract)
		return error_nomem();
	*extract = (struct extract_source){
		.source.ops = &extract_ops,
		.config = config,
		.findings = findings,
		.tracing = tracing,
		.formats_lock = PTHREAD_MUTEX_INITIALIZER,
		.kallsyms_fd = -1,
	};

	struct error *err = open_buffers(extract);

	if (err)
		return error_first(err, extract_destroy(&extract->source));
	*out = &extract->source;
	return NULL;
}

void extract_source_set_sink(struct source *source, struct sink *sink)
{
	extract_of(source)->sink = sink;
}
