// SPDX-License-Identifier: MIT
#include "timeline/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>

#include "base/attributes.h"
#include "base/sync.h"
#include "format/encode.h"
#include "format/guest-option.h"
#include "format/option-edit.h"

/* The host's file, or the guest's. */
struct side {
	const char *path;
	struct trace *trace; /* with raw times */
	uint64_t id;
	struct option_edit edit;
	bool changes;
	struct output_file *output;
	struct output_file *_Atomic *watched;
};

static void side_release(struct side *side)
{
	if (side->output)
		output_file_drop_temp(side->output);
	*side->watched = NULL;
	output_file_close(side->output);
	buf_release(&side->edit.added);
	trace_close(side->trace);
}

#define scoped_side __attribute__((cleanup(side_release)))

static struct error *check_whole(const struct side *side)
{
	return error_advise(trace_check_whole(side->trace),
			    "save what can be read with 'flyrec convert', and attach that");
}

static struct error *open_side(struct side *side, const struct notifier *notifier)
{
	TRY(trace_open(side->path, &(struct correction_options){ .raw = true }, notifier,
		       &side->trace));

	struct trace_file *file = side->trace->file;

	if (file->is_copy || !names_open_file(AT_FDCWD, side->path, file->fd))
		return error_new(
			ERR_USAGE,
			"%s is packed or is a pipe, so it cannot be changed; make a plain file of it with 'flyrec convert'",
			file->path);
	TRY(check_whole(side));
	if (trace_file_is_live(file))
		return error_new(
			ERR_USAGE,
			"%s is not finished; let its recording end, or finish it with 'flyrec restore'",
			file->path);
	if (file->latency.offset && !trace_file_has_events(file))
		return trace_need_events(side->trace, notifier);
	return NULL;
}

static struct error *check_clocks(const struct trace_file *host, const struct trace_file *guest)
{
	if (!trace_file_option(host, ID_TSC2NSEC) && !trace_file_counts_tsc(host))
		return error_new(ERR_USAGE,
				 "%s is not timed by the TSC; record the host with -C tsc2nsec",
				 host->path);
	if (!trace_file_counts_tsc(guest))
		return error_new(ERR_USAGE,
				 "%s is not timed by the TSC; record the guest with -C x86-tsc",
				 guest->path);
	return NULL;
}

/* Once the name is claimed, no other flyrec can replace the file that has been read. */
static struct error *claim(struct side *side, const struct notifier *notifier)
{
	int fd = side->trace->file->fd;

	if (faccessat(AT_FDCWD, side->path, W_OK, AT_EACCESS))
		return error_os(errno, "%s: cannot write to it", side->path);

	struct error *err = output_file_open_to_replace(side->path, (struct file_owner){ 0 },
							notifier, fd, &side->output);

	if (err && error_is_file_in_use(err)) {
		error_free(err);
		return error_new(ERR_USAGE,
				 "%s: another flyrec is writing it; try again when that has ended",
				 side->path);
	}
	TRY(err);
	*side->watched = side->output;
	if (!names_open_file(side->output->dir_fd, side->output->name, fd))
		return error_new(ERR_OS, "%s was replaced while it was read; try again",
				 side->path);
	return NULL;
}

/* Files from before trace-cmd 2.9 have none. */
static struct error *choose_id(struct side *side)
{
	auto_buf struct buf body = { 0 };

	side->id = trace_file_id(side->trace->file);
	if (side->id)
		return NULL;
	if (getrandom(&side->id, sizeof(side->id), 0) != sizeof(side->id))
		return error_os(errno, "getrandom");
	encode_u64(&body, side->id, side->trace->swap);
	option_edit_add(&side->edit, ID_TRACEID, &body, side->trace->swap);
	return NULL;
}

static bool names_guest(const void *guest_id, const struct trace_option *option, bool swap)
{
	return guest_option_read(option, swap).trace_id == *(const uint64_t *)guest_id;
}

static const struct trace_option *find_link(const struct side *host, const struct side *guest)
{
	array_for_each(option, &host->trace->file->options)
		if (names_guest(&guest->id, option, host->trace->swap))
			return option;
	return NULL;
}

static void edit_host(struct side *host, const struct side *guest, const struct pid_list *threads)
{
	auto_buf struct buf body = { 0 };
	bool swap = host->trace->swap;
	const struct trace_option *link = find_link(host, guest);
	const char *name = link ? guest_option_read(link, swap).name : "";

	guest_option_encode(name, guest->id, threads->items, threads->count, swap, &body);
	option_edit_add(&host->edit, ID_GUEST, &body, swap);
	host->edit.drops = names_guest;
	host->edit.context = &guest->id;
}

static struct shift_sample shift_of(const struct attach_request *request, uint32_t cpu)
{
	return request->shifts.count ? request->shifts.items[MIN(cpu, request->shifts.count - 1)]
				     : (struct shift_sample){ .scaling = 1 };
}

static void encode_shifts(const struct attach_request *request, uint32_t cpus, uint64_t host_id,
			  bool swap, struct buf *out)
{
	encode_u64(out, host_id, swap);
	encode_u32(out, 0, swap); /* flags */
	encode_u32(out, cpus, swap);
	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		struct shift_sample shift = shift_of(request, cpu);

		encode_u32(out, 1, swap); /* the count of samples */
		encode_u64(out, shift.time, swap);
		encode_u64(out, shift.offset, swap);
		encode_u64(out, shift.scaling, swap);
	}
	for (uint32_t cpu = 0; cpu < cpus; cpu++)
		encode_u64(out, shift_of(request, cpu).fraction_bits, swap);
}

static bool corrects_time(const void *context, const struct trace_option *option, bool swap)
{
	(void)context;
	(void)swap;
	return option->id == ID_TIME_SHIFT || option->id == ID_CLOCK_DRIFT ||
	       option->id == ID_TSC2NSEC;
}

static void edit_guest(struct side *guest, const struct side *host,
		       const struct attach_request *request, uint32_t cpus)
{
	const struct trace_option *scale = trace_file_option(host->trace->file, ID_TSC2NSEC);
	auto_buf struct buf body = { 0 };
	bool swap = guest->trace->swap;

	guest->edit.drops = corrects_time;
	encode_shifts(request, cpus, host->id, swap, &body);
	option_edit_add(&guest->edit, ID_TIME_SHIFT, &body, swap);
	/* That one shifts only the top buffer. */
	if (guest->trace->file->buffers.count > 1)
		option_edit_add(&guest->edit, ID_CLOCK_DRIFT, &body, swap);
	if (!scale)
		return;
	body.len = 0;
	encode_u32(&body, load_u32(scale->data, host->trace->swap), swap);
	encode_u32(&body, load_u32(scale->data + 4, host->trace->swap), swap);
	encode_u64(&body, load_u64(scale->data + 8, host->trace->swap), swap);
	option_edit_add(&guest->edit, ID_TSC2NSEC, &body, swap);
}

/* KVM gives the offset with the other sign, which is an easy mistake to make. */
static struct error *warn_if_apart(const struct attach_request *request, struct trace *guest,
				   struct time_window host_span)
{
	scoped(timeline) struct timeline *timeline = NULL;
	struct time_window all = { UINT64_MAX, 0 };

	TRY(timeline_create(&guest, 1, &(struct timeline_options){ .window = ALL_TIME },
			    &timeline));
	for (size_t i = 0; i < timeline_stream_count(timeline); i++) {
		uint64_t offset = shift_of(request, timeline_stream(timeline, i)->cpu).offset;
		struct time_window span;
		bool has_events;

		TRY(timeline_stream_span(timeline, i, &has_events, &span));
		if (has_events)
			all = (struct time_window){ MIN(all.from, span.from + offset),
						    MAX(all.to, span.to + offset) };
	}
	if (all.to && (all.to < host_span.from || all.from > host_span.to))
		notify(request->notifier, NOTICE_WARNING,
		       "all the guest's events lie %s the host's; give -s the negative of KVM's tsc-offset, and attach it again",
		       all.to < host_span.from ? "before" : "after");
	return NULL;
}

static void warn_of_clocks(const struct attach_request *request, const struct trace_file *host,
			   const struct trace_file *guest)
{
	const struct correction_options none = { 0 };
	bool is_scaled = false;

	array_for_each(shift, &request->shifts)
		is_scaled |= shift->scaling != UINT64_C(1) << shift->fraction_bits;
	if (is_scaled)
		notify(request->notifier, NOTICE_WARNING,
		       "-s: the guest's TSC runs at another rate than the host's; that is stored, but readers apply only the offset");
	if (correction_offset(host, &none) != correction_offset(guest, &none))
		notify(request->notifier, NOTICE_WARNING,
		       "record --date or --ts-offset has moved one file's times against the other's; undo that with --nodate or --ts-offset when you read them");
}

static struct error *plan(const struct attach_request *request, struct side *host,
			  struct side *guest, struct pid_list *threads)
{
	uint32_t cpus = MAX(request->cpus, guest->trace->file->cpu_count);
	struct time_window span;

	if (request->shifts.count > cpus)
		return error_new(
			ERR_USAGE,
			"-s is given %zu times, and the guest has %u CPUs; give it once for each, or add -c",
			request->shifts.count, cpus);
	TRY(choose_id(host));
	TRY(choose_id(guest));
	if (host->id == guest->id)
		return error_new(
			ERR_USAGE,
			"%s and %s are of one recording; name the host's file, and then the guest's",
			host->path, guest->path);

	/* The offsets that `record -A` measured could not be had again. */
	bool keeps_times = !request->shifts.count && find_link(host, guest);

	if (!keeps_times)
		TRY(check_clocks(host->trace->file, guest->trace->file));
	TRY(error_wrap(vcpus_find(host->trace, &request->pids, cpus, threads, &span), "%s",
		       host->path));
	TRY(check_whole(host));
	edit_host(host, guest, threads);
	if (keeps_times)
		return NULL;
	TRY(warn_if_apart(request, guest->trace, span));
	TRY(check_whole(guest));
	warn_of_clocks(request, host->trace->file, guest->trace->file);
	edit_guest(guest, host, request, cpus);
	return NULL;
}

static struct error *write_temp(struct side *side)
{
	struct trace_file *file = side->trace->file;
	int fd;

	side->changes = side->edit.drops && option_edit_changes(&side->edit, file);
	if (!side->changes)
		return NULL;
	TRY(output_file_create_temp(side->output, &fd));
	TRY(option_edit_write(&side->edit, file, fd));
	TRY(copy_attributes(file->fd, fd));
	/* A full disk may show only now, and must show before either file is replaced. */
	return sync_file(fd);
}

static struct error *commit(struct side *side)
{
	return side->changes ? explain_write_error(output_file_commit(side->output), side->path)
			     : NULL;
}

struct error *attach_guest(const struct attach_request *request)
{
	scoped_side struct side host = { request->host, .watched = &request->watch->output };
	scoped_side struct side guest = { request->guest, .watched = &request->watch->second };
	struct pid_list threads = { 0 };

	TRY(open_side(&host, request->notifier));
	TRY(open_side(&guest, request->notifier));
	if (names_open_file(AT_FDCWD, guest.path, host.trace->file->fd))
		return error_new(ERR_USAGE, "%s is named as both the host's file and the guest's",
				 host.path);
	TRY(claim(&host, request->notifier));
	TRY(claim(&guest, request->notifier));

	struct error *err = plan(request, &host, &guest, &threads);

	free(threads.items);
	TRY(err);
	TRY(explain_write_error(write_temp(&guest), guest.path));
	TRY(explain_write_error(write_temp(&host), host.path));
	/* The guest's first, so that a host never names a guest whose times are not yet its own. */
	return error_advise(commit(&guest) ?: commit(&host),
			    "both files are whole; run the same command again to finish");
}
