/* The source of BPF scriptlets. One thread fetches the events of all, and reads their counters. */
#ifdef HAVE_LIBBPF

#include "base/clock.h"
#include "session/own/poller.h"
#include "sources/bpf/internal.h"

#define USUAL_INTERVAL (10 * NSEC_PER_MSEC)
#define LONGEST_TICK (10 * NSEC_PER_MSEC)
#define EVENTS_SIZE (8 * MiB)
#define READINGS_SIZE (16 * MiB)

struct scriptlet_source {
	struct source source;
	const struct scriptlet_config *config;
	struct outlet outlet;
	ARRAY(struct scriptlet) scriptlets;
	struct ring_buffer *reader; /* NULL if none has events */
	struct poller poller;
	uint64_t ticks, ticks_in_interval;
	bool has_started;
};

static struct scriptlet_source *bpf_of(struct source *source)
{
	return container_of(source, struct scriptlet_source, source);
}

/* Of a few tries, the one that was least interrupted. */
static uint64_t offset_from_mono(clockid_t clock)
{
	uint64_t offset = 0, shortest = UINT64_MAX;

	for (int i = 0; i < 3 && clock != CLOCK_MONOTONIC; i++) {
		uint64_t before = clock_now_ns(), other = clock_read_ns(clock);
		uint64_t took = clock_now_ns() - before;

		if (took < shortest) {
			shortest = took;
			offset = other - (before + took / 2);
		}
	}
	return offset;
}

static struct error *fetch(struct poller *poller, enum poll_cause cause)
{
	struct scriptlet_source *bpf = container_of(poller, struct scriptlet_source, poller);
	bool is_due = cause == POLL_TIMER ? ++bpf->ticks % bpf->ticks_in_interval == 0
					  : cause != POLL_READABLE;

	bpf->outlet.clock_offset = offset_from_mono(bpf->outlet.context.shared->clock->id);
	if (bpf->reader && ring_buffer__consume(bpf->reader) < 0)
		TRY(take_ptr(&bpf->outlet.failure));
	array_for_each(scriptlet, &bpf->scriptlets) {
		TRY(events_count_losses(scriptlet));
		if (is_due)
			TRY(maps_read_counters(scriptlet, cause == POLL_LAST));
	}
	return NULL;
}

static struct error *open_all(struct scriptlet_source *bpf)
{
	array_for_each(path, &bpf->config->paths) {
		struct scriptlet *scriptlet = array_push(&bpf->scriptlets);

		if (!scriptlet)
			return error_nomem();
		*scriptlet = (struct scriptlet){ *path, &bpf->outlet };
		TRY(scriptlet_open(scriptlet, bpf->config));
		TRY(events_describe(scriptlet));
		TRY(maps_find(scriptlet));
	}
	return NULL;
}

static struct error *bpf_setup(struct source *source, const struct source_context *context)
{
	static const struct own_buffer_config readings = { "bpf-maps", 1, READINGS_SIZE };
	struct scriptlet_source *bpf = bpf_of(source);
	struct outlet *outlet = &bpf->outlet;
	int cpu_count = libbpf_num_possible_cpus();

	if (cpu_count < 0)
		return error_os(-cpu_count, "cannot count the CPUs");
	*outlet = (struct outlet){ *context, .cpu_count = cpu_count };
	TRY(open_all(bpf));
	array_for_each(scriptlet, &bpf->scriptlets) {
		TRY(scriptlet_load(scriptlet));
		TRY(events_open_rings(scriptlet, &bpf->reader));
	}
	TRY(own_buffer_open(&(struct own_buffer_config){ "bpf", cpu_count, EVENTS_SIZE }, source,
			    context, &outlet->buffer));
	if (outlet->counter_id)
		TRY(own_buffer_open(&readings, source, context, &outlet->readings));
	if (bpf->reader)
		bpf->poller.fd = ring_buffer__epoll_fd(bpf->reader);
	TRY(poller_create(&bpf->poller, "flyrec-bpf"));
	outlet->tid = source->tid = bpf->poller.worker.tid;
	return glossary_task(context->glossary, source->tid, bpf->poller.worker.name);
}

static struct error *bpf_start(struct source *source)
{
	struct scriptlet_source *bpf = bpf_of(source);

	array_for_each(scriptlet, &bpf->scriptlets)
		TRY(scriptlet_switch(scriptlet, true));
	poller_start(&bpf->poller);
	bpf->has_started = true;
	return NULL;
}

static struct error *bpf_look_out(struct source *source, bool is_readable, struct cues *cues)
{
	const struct outlet *outlet = &bpf_of(source)->outlet;

	(void)is_readable;
	TRY(own_buffer_look_out(outlet->buffer, cues));
	return outlet->readings ? own_buffer_look_out(outlet->readings, cues) : NULL;
}

static struct error *bpf_stop(struct source *source)
{
	struct scriptlet_source *bpf = bpf_of(source);
	struct error *err = NULL;

	if (!bpf->has_started)
		return NULL;
	bpf->has_started = false;
	array_for_each(scriptlet, &bpf->scriptlets)
		err = error_first(err, scriptlet_switch(scriptlet, false));
	TRY(error_first(err, poller_stop(&bpf->poller)));
	array_for_each(scriptlet, &bpf->scriptlets) {
		scriptlet_warn_of_misses(scriptlet);
		TRY(maps_store_histograms(scriptlet, bpf->outlet.context.summary));
	}
	return NULL;
}

static struct error *bpf_destroy(struct source *source)
{
	struct scriptlet_source *bpf = bpf_of(source);

	poller_close(&bpf->poller);
	ring_buffer__free(bpf->reader);
	array_for_each(scriptlet, &bpf->scriptlets)
		scriptlet_close(scriptlet);
	own_buffer_close(bpf->outlet.buffer, source);
	own_buffer_close(bpf->outlet.readings, source);
	free(bpf->scriptlets.items);
	free(bpf);
	return NULL;
}

static const struct source_ops bpf_ops = {
	.setup = bpf_setup,
	.start = bpf_start,
	.look_out = bpf_look_out,
	.stop = bpf_stop,
	.destroy = bpf_destroy,
};

struct error *scriptlet_source_create(const struct scriptlet_config *config, struct source **out)
{
	uint64_t interval = config->interval_ns ? config->interval_ns : USUAL_INTERVAL;
	uint64_t ticks = howmany(interval, LONGEST_TICK);
	struct scriptlet_source *bpf = malloc(sizeof(*bpf));

	if (!bpf)
		return error_nomem();
	*bpf = (struct scriptlet_source){
		.source.ops = &bpf_ops,
		.config = config,
		.poller = { fetch, interval / ticks, -1 },
		.ticks_in_interval = ticks,
	};
	*out = &bpf->source;
	return NULL;
}

#endif
