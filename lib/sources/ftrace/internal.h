/* SPDX-License-Identifier: MIT */
/* What the files of the ftrace source share. */
#pragma once

#include "format/block-devices.h"
#include "kernel/events.h"
#include "kernel/probes/probe.h"
#include "kernel/trace-clock.h"
#include "sources/ftrace.h"
#include "sources/ftrace/buffer-watch.h"
#include "sources/ftrace/child-filter.h"

/* Not the kernel's: its x86-tsc, which readers turn into nanoseconds. */
#define SCALED_TSC_CLOCK "tsc2nsec"
#define PRINTK_OPTION "options/trace_printk_dest"

struct ftrace_buffer {
	const struct ftrace_buffer_config *config;
	struct instance instance;
	struct pid_list followed; /* empty: all tasks */
	struct pid_list followed_kernel_ids;
	struct child_filter filter;
	struct buffer_watch *watch; /* NULL if it has no streams */
	/* For each of the source's events. */
	bool *named; /* by an -e, to enable it or not */
	bool *enabled;
	bool *filtered;
	unsigned int *sets;    /* the buffer's event sets that it is in */
	struct buf histograms; /* as they were at the stop */
	struct buf old_tracer; /* that `set` or -K found running, and leaves so */
	bool was_stopped;      /* by something other than us */
};

/*
 * A latency tracer swaps its buffer, so a request for one is split: the events that were asked for
 * with it are recorded in an instance.
 */
struct ftrace_latency {
	struct ftrace_buffer_config tracer_half;
	struct ftrace_buffer_config event_half;
};

/* The side instance in which the events that trigger a save are awaited. */
struct trigger_watch {
	struct instance instance;
	struct cpu_buffers buffers;
	int pipe_fd;	  /* -1 if no event is awaited */
	struct map by_id; /* the words for each event */
	bool *awaited;	  /* a flag for each event */
	struct arena arena;
};

/* --start-on or --stop-on. */
struct window_edge {
	const char *flag;
	ARRAY(struct event_name) events; /* none if it was not given */
	struct buf filter;
	struct buf text;
	struct event_name trigger_event; /* of the trigger that switches the buffers */
	struct short_text synthetic_name;
};

struct window {
	struct window_edge start, stop;
	struct instance trigger_instance; /* closed if the events carry the triggers themselves */
	bool is_waiting;		  /* when last seen */
	bool has_closed;
};

struct ftrace_probe_event {
	const struct ftrace_event_config *request; /* the first that asked for it */
	const struct ftrace_buffer *buffer;	   /* of that request */
	struct buf pattern;			   /* that names its events alone */
};

struct ftrace_probes {
	struct probes made;
	ARRAY(struct ftrace_probe_event) events;
};

struct ftrace_source {
	struct source source;
	const struct ftrace_config *config;
	struct source_context context;

	struct tracing tracing;
	struct ftrace_probes probes;
	struct event_list events;
	bool *needs_format; /* for each of them */
	ARRAY(struct ftrace_buffer) buffers;
	struct ftrace_latency latency;
	struct ftrace_buffer_config command_syscalls; /* has no name if there is no such buffer */
	struct ftrace_buffer_config untraced_top;     /* see ftrace_drop_profile_tracer() */
	struct task_watch watch;
	struct user_stacks *user_stacks; /* NULL unless they are recorded and can be named */
	struct trigger_watch trigger_watch;
	struct window window;
	struct buf clock;
	struct tick_scale scale;

	/* The journal's entries that -k leaves in place, apart from the side instance's. */
	size_t watch_begin, watch_end, settings_end;
	bool has_started;

	int kallsyms_fd;
	bool has_symbols;    /* they were read in setup */
	struct buf modules;  /* those whose symbols are known */
	uint64_t top_events; /* what an idle top buffer held at the start, if it is not ours */
	bool watches_top;
	struct block_devices block_devices; /* whose names have been stored */
};

static inline struct ftrace_source *ftrace_of(struct source *source)
{
	return container_of(source, struct ftrace_source, source);
}

static inline bool ftrace_is_recording(const struct ftrace_source *ftrace)
{
	return ftrace->config->purpose == FTRACE_RECORD;
}

/* Whether settings that an earlier user left are set aside, since they would spoil a recording. */
static inline bool ftrace_needs_defaults(const struct ftrace_source *ftrace)
{
	return ftrace_is_recording(ftrace) && !ftrace->config->continues;
}

static inline bool ftrace_has_command_syscalls(const struct ftrace_source *ftrace,
					       const struct ftrace_buffer *buffer)
{
	return buffer->config == &ftrace->command_syscalls;
}

/* source.c: changes no buffer, so that a mistyped name is refused at once. */
must_check struct error *ftrace_resolve_request(struct ftrace_source *ftrace);

/* config.c */
must_check struct error *ftrace_config_check(const struct ftrace_config *config);
bool ftrace_config_scales_tsc(const struct ftrace_config *config);
bool ftrace_buffer_records(const struct ftrace_buffer_config *buffer);
bool ftrace_buffer_has_settings(const struct ftrace_buffer_config *buffer);
bool ftrace_buffer_is_removed(const struct ftrace_config *config,
			      const struct ftrace_buffer_config *buffer);
bool ftrace_buffer_traces_functions(const struct ftrace_buffer_config *buffer);
bool ftrace_config_wants_function_stacks(const struct ftrace_config *config);
bool ftrace_buffer_limits_functions(const struct ftrace_buffer_config *buffer);
/* Whether one of its triggers or function commands holds @word. */
bool ftrace_buffer_mentions(const struct ftrace_buffer_config *buffer, const char *word);
bool ftrace_words_have(const struct ftrace_words *words, const char *word);
/* For @what, which --private rules out. */
returns_error struct error *ftrace_not_private(const char *what);

/* buffers.c */
must_check struct error *ftrace_list_buffers(struct ftrace_source *ftrace);
/* One for the recording's own use, whose name ends in @suffix. */
must_check struct error *ftrace_create_instance(struct ftrace_source *ftrace,
						struct instance *instance, const char *suffix);
/* Keeps what system calls' pointers point to out of @instance, if the config says so. */
must_check struct error *ftrace_limit_syscall_data(const struct ftrace_source *ftrace,
						   struct instance *instance);
must_check struct error *ftrace_acquire_buffers(struct ftrace_source *ftrace);
must_check struct error *ftrace_shape_buffer(const struct ftrace_source *ftrace,
					     struct ftrace_buffer *buffer);
/* After -O, which could undo the following. */
must_check struct error *ftrace_check_keeping(struct ftrace_source *ftrace,
					      struct ftrace_buffer *buffer);
/* Whether the buffer overwrites, and when it wakes a reader. */
must_check struct error *ftrace_set_keeping(struct ftrace_source *ftrace,
					    struct ftrace_buffer *buffer);
must_check struct error *ftrace_follow_tasks(struct ftrace_source *ftrace,
					     struct ftrace_buffer *buffer);
/* Marks a loss if the kernel has dropped a followed task. @is_due before a file is finished. */
must_check struct error *ftrace_mark_dropped_tasks(struct ftrace_source *ftrace, bool is_due);
must_check struct error *ftrace_choose_clock(struct ftrace_source *ftrace);
must_check struct error *ftrace_set_clock(struct ftrace_source *ftrace,
					  struct ftrace_buffer *buffer);
void ftrace_note_idle_top(struct ftrace_source *ftrace);
void ftrace_warn_of_missed_markers(struct ftrace_source *ftrace);

/* To follow "because". */
struct short_text ftrace_explain_use(const struct instance *instance, enum instance_use use);

/* continue.c: for -K */
/* Claims the buffer @name for a recording, and leaves it running. */
must_check struct error *ftrace_take_over(struct ftrace_source *ftrace,
					  struct ftrace_buffer *buffer, const char *name);
/* Once the clock is chosen: refuses the settings for which the kernel would empty a buffer. */
must_check struct error *ftrace_check_continuity(struct ftrace_source *ftrace);
/* Applies -e, and then flags every event that the buffer records as enabled. */
must_check struct error *ftrace_continue_events(struct ftrace_source *ftrace,
						struct ftrace_buffer *buffer);

/* apply.c */
/* As ftrace_set_functions(), in a buffer whose tracer may be running. */
must_check struct error *ftrace_replace_functions(struct ftrace_source *ftrace,
						  struct ftrace_buffer *buffer);
/* Changes only the events that are not as the request wants them. */
must_check struct error *ftrace_switch_events(struct ftrace_source *ftrace,
					      struct ftrace_buffer *buffer);

/* select.c */
must_check struct error *ftrace_select_events(struct ftrace_source *ftrace,
					      struct ftrace_buffer *buffer);
must_check struct error *ftrace_set_filters(struct ftrace_source *ftrace,
					    struct ftrace_buffer *buffer);
must_check struct error *ftrace_set_triggers(struct ftrace_source *ftrace,
					     struct ftrace_buffer *buffer);
/* Before a trigger or a function @command is set: notes what it will change once it fires. */
must_check struct error *ftrace_foresee(struct ftrace_source *ftrace, struct ftrace_buffer *buffer,
					const char *command);
must_check struct error *ftrace_read_histograms(struct ftrace_source *ftrace,
						struct ftrace_buffer *buffer);

/* event-sets.c */
/* The config of a buffer to add right after @buffer, for the command's system calls; or NULL. */
const struct ftrace_buffer_config *ftrace_split_syscalls(struct ftrace_source *ftrace,
							 const struct ftrace_buffer *buffer);
must_check struct error *ftrace_select_sets(struct ftrace_source *ftrace,
					    struct ftrace_buffer *buffer);
/* After -e. The system calls that it names, with or without -v, are not also a preset's. */
void ftrace_drop_named_syscalls(const struct ftrace_source *ftrace, struct ftrace_buffer *buffer);
/*
 * Leaving a thread out also leaves out the interrupts that hit it, and the migrations that they
 * make. So a preset keeps flyrec's own threads, unless some of its events could flood in from
 * reading them.
 */
bool ftrace_needs_every_task(const struct ftrace_source *ftrace,
			     const struct ftrace_buffer *buffer);
/* Tells the owner of the config that these are recorded. */
void ftrace_note_sets(const struct ftrace_source *ftrace, unsigned int sets);
/* After the filters and the other triggers. */
must_check struct error *ftrace_set_wait_stacks(struct ftrace_source *ftrace,
						struct ftrace_buffer *buffer);

/* probes.c */
/* Before the kernel's events are listed. */
must_check struct error *ftrace_create_probes(struct ftrace_source *ftrace);
/* What selects the events of @request, be it an -e or a probe. */
const char *ftrace_pattern_of(const struct ftrace_source *ftrace,
			      const struct ftrace_event_config *request);
/* Stores that of any event. */
must_check struct error *ftrace_collect_format(struct ftrace_source *ftrace,
					       const struct event_name *event);
/* Appends @trigger, with the kernel's name for the system of each probe that it names. */
must_check struct error *ftrace_translate_trigger(const struct ftrace_source *ftrace,
						  const char *trigger, struct buf *out);
/* Just after the start, and just after the stop: only the misses between them count. */
void ftrace_begin_misses(struct ftrace_source *ftrace);
void ftrace_end_misses(struct ftrace_source *ftrace);
/* Says them, and stores them with the buffers' statistics. */
must_check struct error *ftrace_collect_misses(struct ftrace_source *ftrace);
void ftrace_release_probes(struct ftrace_probes *probes);

/* tracers.c */
/* The one that @buffer will run, or "". */
const char *ftrace_tracer_of(struct ftrace_buffer *buffer);
bool ftrace_uses_tracer(struct ftrace_source *ftrace, const char *name);
/* Sets a machine-wide @file, unless that disturbs a running @tracer, or any if that is NULL. */
must_check struct error *ftrace_share(struct ftrace_source *ftrace, const char *tracer,
				      const char *file, const char *value);
must_check struct error *ftrace_check_tracers(struct ftrace_source *ftrace);
must_check struct error *ftrace_start_tracer(struct ftrace_source *ftrace,
					     struct ftrace_buffer *buffer);
must_check struct error *ftrace_set_machine_wide(struct ftrace_source *ftrace);
must_check struct error *ftrace_set_functions(struct ftrace_source *ftrace,
					      struct ftrace_buffer *buffer);
must_check struct error *ftrace_set_options(struct ftrace_source *ftrace,
					    struct ftrace_buffer *buffer);

/* modules.c */
must_check struct error *ftrace_note_modules(struct ftrace_source *ftrace);
/* Renews the symbols and strings if a module has been loaded since the last call. */
must_check struct error *ftrace_follow_modules(struct ftrace_source *ftrace, bool *changed);

/* survey.c */
must_check struct error *ftrace_survey_tasks(struct ftrace_source *ftrace);

/* timings.c */
must_check struct error *ftrace_check_timings(struct ftrace_source *ftrace);
/* The first comes before the tracers are set, and the second after. */
must_check struct error *ftrace_set_timings(struct ftrace_source *ftrace);
must_check struct error *ftrace_set_late_timings(struct ftrace_source *ftrace);
/* Whether the request lets a tracer switch tracing off, and it has. */
bool ftrace_has_hit_stop(struct ftrace_source *ftrace);

/* neighbours.c */
/* Refuses, with its user's name, a tracer that cannot run beside one that is running. */
must_check struct error *ftrace_check_conflicts(struct ftrace_source *ftrace);
/* Once all that was asked for is set: holds whatever else steers the recording's tracers. */
must_check struct error *ftrace_hold_shared_settings(struct ftrace_source *ftrace);
/* Before trace_printk() is sent to one of our buffers: it must not leave another recording. */
must_check struct error *ftrace_check_printk_move(struct ftrace_source *ftrace);
must_check struct error *ftrace_drop_inherited_layout(struct ftrace_source *ftrace,
						      struct ftrace_buffer *buffer);

/* stack-names.c: for -O userstacktrace. A failure is only a warning. */
void ftrace_open_user_stacks(struct ftrace_source *ftrace);
must_check struct error *ftrace_name_addresses(struct source *source);

/* conditions.c */
/* Sets a flag for each of its events, of which there is at least one. */
must_check struct error *ftrace_condition_match(const struct ftrace_condition *condition,
						const struct event_list *list, bool *matches,
						size_t *count);

/* trigger-watch.c */
must_check struct error *trigger_watch_open(struct ftrace_source *ftrace);
/*
 * After the buffers' own events. Instances get an event in the order in which they enabled it, and
 * a window that ends at a trigger must hold the recorded copy.
 */
must_check struct error *trigger_watch_enable(struct ftrace_source *ftrace);
/* Looks out for what others do to a @buffer that is recorded. */
must_check struct error *trigger_watch_add_buffer(struct ftrace_source *ftrace,
						  struct ftrace_buffer *buffer);
/*
 * If it @is_thorough, it also finds events that were disabled through a file that is not watched.
 */
void trigger_watch_poll_buffers(struct ftrace_source *ftrace, bool is_thorough);
must_check struct error *trigger_watch_add_streams(struct ftrace_source *ftrace);
must_check struct error *trigger_watch_exclude_threads(struct trigger_watch *trigger_watch,
						       const struct pid_list *ours);
must_check struct error *trigger_watch_start(struct trigger_watch *trigger_watch);
must_check struct error *trigger_watch_poll(struct ftrace_source *ftrace, bool was_woken,
					    struct triggers *triggers);
void trigger_watch_close(struct trigger_watch *trigger_watch);

/* window.c */
/* Changes nothing. */
must_check struct error *window_resolve(struct ftrace_source *ftrace);
/* After the events are enabled, so that a buffer has an event before a histogram forwards it. */
must_check struct error *window_prepare(struct ftrace_source *ftrace);
must_check struct error *window_exclude_threads(struct ftrace_source *ftrace,
						const struct pid_list *ours);
/* With --start-on, in the place of switching the buffers on. */
must_check struct error *window_await_start(struct ftrace_source *ftrace);
bool window_is_waiting(struct ftrace_source *ftrace);
/* For good, which with --on-stop it never does. */
bool window_has_closed(struct ftrace_source *ftrace);
must_check struct error *window_look(struct ftrace_source *ftrace, struct triggers *triggers);
/* At the stop: one last look at the start, and a warning if it never came. */
void window_finish(struct ftrace_source *ftrace);
void window_close(struct window *window);

/* latency.c */
/* The buffer of the recording's latency tracer, or NULL. */
struct ftrace_buffer *ftrace_latency_buffer(struct ftrace_source *ftrace);
void ftrace_split_latency(struct ftrace_latency *latency,
			  const struct ftrace_buffer_config *config);
must_check struct error *ftrace_checkpoint_latency(struct ftrace_source *ftrace, bool *changed);
must_check struct error *ftrace_finish_latency(struct ftrace_source *ftrace);

/* profile.c */
/* For a top @buffer that has had to move to an instance. A tracer that -p names stays. */
void ftrace_drop_profile_tracer(struct ftrace_source *ftrace, struct ftrace_buffer *buffer);
must_check struct error *ftrace_set_profile_stacks(struct ftrace_source *ftrace,
						   struct ftrace_buffer *buffer);
/* After the formats. */
must_check struct error *ftrace_collect_hooks(struct ftrace_source *ftrace);

/* collect.c */
must_check struct error *ftrace_collect_kernel(struct ftrace_source *ftrace);
must_check struct error *ftrace_collect_events(struct ftrace_source *ftrace);
/* If block events are recorded. A later call adds the disks that have appeared. */
void ftrace_collect_block_devices(struct ftrace_source *ftrace);
must_check struct error *ftrace_collect_time(struct ftrace_source *ftrace);
must_check struct error *ftrace_open_symbols(struct ftrace_source *ftrace);
must_check struct error *ftrace_collect_symbols(struct ftrace_source *ftrace,
						struct metadata *late);
/* Stores the BTF if a tracer that is running records arguments, whoever set its option. */
must_check struct error *ftrace_collect_arguments(struct ftrace_source *ftrace);
must_check struct error *ftrace_collect_counts(struct ftrace_source *ftrace,
					       const struct ftrace_buffer *buffer);
