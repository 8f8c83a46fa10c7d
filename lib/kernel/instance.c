// SPDX-License-Identifier: MIT
#include "kernel/instance.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/io.h"
#include "base/words.h"
#include "kernel/attachments.h"
#include "kernel/cpu-buffer.h"
#include "kernel/other-readers.h"
#include "kernel/persistent.h"
#include "kernel/setting.h"
#include "kernel/tracer.h"

#define PAGE_SIZE_FILE "buffer_subbuf_size_kb"
/* What comes before it in error_log may itself end in "error". */
#define COMPLAINT ": error: "

struct error *instance_check_name(const char *name)
{
	if (!*name || strlen(name) > NAME_MAX || strpbrk(name, "/\n") || !strcmp(name, ".") ||
	    !strcmp(name, ".."))
		return error_new(ERR_USAGE, "'%s' cannot name an instance; use a plain word", name);
	return NULL;
}

bool instance_exists(const struct tracing *tracing, const char *name)
{
	return setting_exists(tracing->dir, strf("instances/%s", name).text);
}

struct short_text buffer_path(const char *name, const char *file)
{
	return *name ? strf("instances/%s/%s", name, file) : strf("%s", file);
}

struct short_text instance_path(const struct instance *instance, const char *file)
{
	return buffer_path(instance->name, file);
}

struct error *instance_open(struct instance *instance, struct tracing *tracing, const char *name)
{
	*instance = INSTANCE_CLOSED;
	instance->tracing = tracing;
	snprintf(instance->name, sizeof(instance->name), "%s", name);

	struct short_text path = instance_path(instance, ".");

	instance->dir = openat(tracing->dir, path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return instance->dir < 0 ? error_os(errno, "open %s", path.text) : NULL;
}

struct error *instance_open_switch(struct instance *instance)
{
	TRY(instance_save(instance, "tracing_on"));
	instance->switch_fd = openat(instance->dir, "tracing_on", O_RDWR | O_CLOEXEC);
	if (instance->switch_fd < 0)
		return error_os(errno, "open %s", instance_path(instance, "tracing_on").text);
	return NULL;
}

struct error *instance_pause(struct instance *instance)
{
	TRY(instance_open_switch(instance));
	return instance_switch(instance, false);
}

/* A new instance copies the top buffer's options, which are whatever its user wanted. */
static struct error *drop_inherited_options(struct instance *instance)
{
	TRY(instance_set_if_present(instance, "options/stacktrace", "0"));
	TRY(instance_set_if_present(instance, "options/userstacktrace", "0"));
	TRY(instance_set_if_present(instance, "options/markers", "1"));
	return instance_set_if_present(instance, "options/overwrite", "1");
}

struct error *instance_create(struct instance *instance, struct tracing *tracing, const char *name)
{
	*instance = INSTANCE_CLOSED;
	TRY(instance_check_name(name));
	TRY(journal_make_instance(tracing->journal, strf("instances/%s", name).text));
	TRY(instance_open(instance, tracing, name));
	instance->is_ours = true;
	if (flock(instance->dir, LOCK_EX | LOCK_NB))
		return error_os(errno, "lock the instance %s", name);
	TRY(instance_pause(instance));
	return drop_inherited_options(instance);
}

struct error *instance_find_use(const struct instance *instance, enum instance_use *use)
{
	auto_buf struct buf value = { 0 };

	*use = INSTANCE_FREE;
	if (instance_is_backup(instance))
		return NULL;
	*use = INSTANCE_HAS_TRACER;
	TRY(setting_read(instance->dir, "current_tracer", &value));
	if (strcmp(value.data, "nop"))
		return NULL;
	/* An event that only has a trigger counts as enabled here. */
	TRY(setting_read(instance->dir, "events/enable", &value));
	*use = strcmp(value.data, "0") ? INSTANCE_HAS_EVENTS : INSTANCE_FREE;
	return NULL;
}

struct error *instance_is_running(const struct instance *instance, bool *is_running)
{
	enum instance_use use;

	TRY(instance_find_use(instance, &use));
	*is_running = use != INSTANCE_FREE && !setting_is(instance->dir, "tracing_on", "0");
	return NULL;
}

struct error *instance_lock(struct instance *instance, bool *is_held)
{
	/* A lock on tracefs itself also reaches a flyrec whose /run is not ours. */
	*is_held = flock(instance->dir, LOCK_EX | LOCK_NB);
	if (*is_held)
		return errno == EWOULDBLOCK ? NULL : error_os(errno, "lock the buffer");
	/* Its last holder may have been killed since the journal was opened. */
	return journal_recover(instance->tracing->journal, instance->name);
}

struct error *instance_expand(struct instance *instance)
{
	/* Any write to set_event does it. */
	return setting_append(instance->dir, "set_event", " ");
}

struct error *instance_clear(const struct instance *instance)
{
	const struct tracing *tracing = instance->tracing;
	struct cpu_set online = { 0 };

	TRY(setting_write(tracing->dir, instance_path(instance, "trace").text, ""));
	/* That leaves out the CPUs that are offline. */
	TRY(tracing_read_online_cpus(tracing, &online));
	for (uint32_t cpu = 0; cpu < tracing->cpu_count; cpu++) {
		struct cpu_stats stats;

		if (!cpu_set_has(&tracing->cpus, cpu) || cpu_set_has(&online, cpu))
			continue;
		TRY(cpu_stats_read(instance, cpu, &stats));
		if (stats.unread || stats.read || stats.lost)
			TRY(setting_write(instance->dir, strf("per_cpu/cpu%u/trace", cpu).text,
					  ""));
	}
	return NULL;
}

struct error *instance_empty(struct instance *instance)
{
	uint64_t written;

	TRY(instance_expand(instance));
	/* Emptying waits for RCU, so ask first. It also zeroes the counts of lost events. */
	TRY(instance_count_written(instance, &written));
	return written ? instance_clear(instance) : instance_note_this_boot(instance);
}

/*
 * Whether its trace is stopped, and has nothing left to read, as after `stop` and `extract`. A
 * trigger may be waiting to start it again, and the other tracers keep results outside the buffer.
 */
static struct error *has_finished_trace(const struct instance *instance, bool *is_finished)
{
	auto_buf struct buf tracer = { 0 };
	struct cpu_stats total;
	bool has_attachments;

	*is_finished = false;
	TRY(setting_read(instance->dir, "current_tracer", &tracer));
	if (!setting_is(instance->dir, "tracing_on", "0") ||
	    !words_have("nop function function_graph", tracer.data))
		return NULL;
	TRY(instance_sum_stats(instance, &total));
	TRY(attachments_exist(instance, &has_attachments));
	*is_finished = !total.unread && !has_attachments;
	return NULL;
}

/* Takes the tracer and the events off, until the journal is undone. */
static struct error *set_trace_aside(struct instance *instance)
{
	auto_buf struct buf events = { 0 };

	if (!setting_is(instance->dir, "current_tracer", "nop"))
		TRY(tracer_set(instance, "nop"));
	TRY(read_file(instance->dir, "set_event", &events));
	if (!events.len)
		return NULL;
	TRY(journal_note_commands(instance->tracing->journal,
				  instance_path(instance, "set_event").text, buf_string(&events)));
	return setting_write(instance->dir, "set_event", "");
}

struct error *instance_claim(struct instance *instance, enum instance_use *use)
{
	bool is_held, is_finished = false;

	*use = INSTANCE_HELD;
	TRY(instance_lock(instance, &is_held));
	if (is_held)
		return NULL;
	TRY(instance_check_reusable(instance));
	TRY(instance_find_use(instance, use));
	if (*use != INSTANCE_FREE)
		TRY(has_finished_trace(instance, &is_finished));
	if (is_finished)
		*use = INSTANCE_FREE;
	if (tracing_has_unsaved_events(instance->tracing, instance->name))
		*use = INSTANCE_HAS_UNSAVED;
	if (*use == INSTANCE_FREE && instance_has_reader(instance))
		*use = INSTANCE_HAS_READER;
	if (*use != INSTANCE_FREE) {
		flock(instance->dir, LOCK_UN);
		return NULL;
	}
	TRY(instance_pause(instance));
	if (is_finished)
		TRY(set_trace_aside(instance));
	return instance_empty(instance);
}

void instance_unpin(struct instance *instance)
{
	fd_leave_scope(&instance->switch_fd);
	instance->switch_fd = -1;
}

void instance_close(struct instance *instance)
{
	instance_unpin(instance);
	fd_leave_scope(&instance->dir);
	instance->dir = -1;
}

struct error *instance_save(struct instance *instance, const char *file)
{
	if ((instance->is_ours && !instance->may_stay) || !instance->tracing->journal)
		return NULL;
	return journal_save(instance->tracing->journal, instance_path(instance, file).text);
}

struct error *instance_set(struct instance *instance, const char *file, const char *value)
{
	if (setting_is(instance->dir, file, value))
		return NULL;
	TRY(instance_save(instance, file));
	return setting_write(instance->dir, file, value);
}

struct error *instance_set_if_present(struct instance *instance, const char *file,
				      const char *value)
{
	return setting_exists(instance->dir, file) ? instance_set(instance, file, value) : NULL;
}

/* Replaces @entry with the last one of error_log, from its "[TIME] PLACE: error: REASON" on. */
static void read_last_complaint(int dir, struct buf *entry)
{
	auto_buf struct buf log = { 0 };

	error_free(read_file(dir, "error_log", &log));

	const char *last = buf_string(&log);

	for (const char *next; (next = strstr(last, "\n["));)
		last = next + 1;
	entry->len = 0;
	buf_append(entry, last, strcspn(last, "\n"));
}

struct error *command_append(int dir, const char *file, const char *line)
{
	auto_buf struct buf before = { 0 };
	auto_buf struct buf after = { 0 };

	read_last_complaint(dir, &before);

	auto_error struct error *err = setting_append(dir, file, line);

	if (!err)
		return NULL;
	read_last_complaint(dir, &after);

	const char *reason = strstr(buf_string(&after), COMPLAINT);

	if (reason && strcmp(buf_string(&before), buf_string(&after)))
		return error_new(ERR_USAGE, "the kernel says: %s", reason + strlen(COMPLAINT));
	return error_os(error_errno(err), "the kernel refuses it");
}

struct error *instance_add_command(struct instance *instance, const char *file, const char *line)
{
	struct journal *journal = instance->tracing->journal;
	auto_buf struct buf removal = { 0 };

	/* In an instance of ours too: some triggers keep it from being removed. */
	buf_printf(&removal, "!%s", line);
	TRY(buf_check(&removal));
	if (instance->replaces_commands)
		TRY(attachment_displace(instance, file, buf_string(&removal)));

	size_t mark = journal_mark(journal);

	TRY(journal_note_commands(journal, instance_path(instance, file).text,
				  buf_string(&removal)));

	struct error *err = command_append(instance->dir, file, line);

	if (err)
		journal_forget(journal, mark, journal_mark(journal));
	return err;
}

struct error *instance_switch(struct instance *instance, bool on)
{
	return error_wrap(write_all(instance->switch_fd, on ? "1" : "0", 1), "tracing_on");
}

bool instance_is_on(const struct instance *instance)
{
	char state;

	return pread(instance->switch_fd, &state, 1, 0) != 1 || state != '0';
}

static struct error *save_sizes(struct instance *instance)
{
	const struct tracing *tracing = instance->tracing;

	if (!setting_is(instance->dir, "buffer_size_kb", "X"))
		return instance_save(instance, "buffer_size_kb");
	/* "X" means that the CPUs differ. */
	for (uint32_t cpu = 0; cpu < tracing->cpu_count; cpu++)
		if (cpu_set_has(&tracing->cpus, cpu))
			TRY(instance_save(instance,
					  strf("per_cpu/cpu%u/buffer_size_kb", cpu).text));
	return NULL;
}

static struct error *write_kibibytes(struct instance *instance, const char *file, uint64_t size)
{
	char number[24];

	snprintf(number, sizeof(number), "%" PRIu64, size / KiB + (size % KiB != 0));
	return setting_write(instance->dir, file, number);
}

struct error *instance_resize(struct instance *instance, uint64_t size)
{
	TRY(instance_expand(instance));
	TRY(save_sizes(instance));
	return write_kibibytes(instance, "buffer_size_kb", size);
}

struct error *instance_set_page_size(struct instance *instance, uint64_t size)
{
	if (!setting_exists(instance->dir, PAGE_SIZE_FILE))
		return error_new(ERR_UNSUPPORTED, "this kernel's sub-buffers are always one page; "
						  "other sizes need Linux 6.8");
	/* The kernel rounds the buffer to whole sub-buffers, both now and on the way back. */
	TRY(save_sizes(instance));
	TRY(instance_save(instance, PAGE_SIZE_FILE));

	struct error *err = write_kibibytes(instance, PAGE_SIZE_FILE, size);

	if (err && error_errno(err) == EINVAL)
		return error_advise(err, "the kernel takes no sub-buffer that large");
	return err;
}

struct error *instance_page_size(const struct instance *instance, uint32_t *size)
{
	uint64_t kb;

	*size = sysconf(_SC_PAGESIZE);
	if (!setting_exists(instance->dir, PAGE_SIZE_FILE))
		return NULL;
	TRY(setting_read_number(instance->dir, PAGE_SIZE_FILE, &kb));
	*size = MAX(*size, kb * KiB);
	return NULL;
}

struct error *instance_set_cpus(struct instance *instance, const struct cpu_set *cpus)
{
	const struct tracing *tracing = instance->tracing;
	auto_buf struct buf mask = { 0 };

	/* Groups of 32 bits, the highest first. */
	for (uint32_t group = howmany(tracing->cpu_count, 32); group--;) {
		uint64_t word = cpus->words[group / 2] & tracing->cpus.words[group / 2];

		buf_printf(&mask, "%" PRIx32 "%s", (uint32_t)(word >> group % 2 * 32),
			   group ? "," : "");
	}
	TRY(buf_check(&mask));
	return instance_set(instance, "tracing_cpumask", buf_string(&mask));
}
