/* SPDX-License-Identifier: MIT */
/* The words that the renderings share. What comes from a trace is made safe for a terminal. */
#pragma once

#include "output/explain/findings.h"
#include "output/words.h"

struct phrase time_taken(const struct explanation *e, uint64_t duration);
/* Of the subject's time. */
double percent_of(const struct explanation *e, uint64_t duration);
/* "hog (pid 12, RT 50)" */
void put_thread(const struct thread *thread, int priority, struct buf *out);
void put_thread_name(const struct thread *thread, int priority, bool has_pid, struct buf *out);
/* What @step's thread did, in a line of the path: "was preempted by hog (pid 12) on CPU 1". */
void put_step(const struct explanation *e, const struct path_step *step, struct buf *out);

/* How much to say. The sentence has durations, and a line of the path has pids and CPUs. */
struct wording {
	const struct explanation *e;
	bool has_ids;
	uint64_t duration; /* 0 for none */
	struct buf *out;
	bool is_brief; /* it leaves out the reasons */
};

void put_clause(const struct wording *w, const struct path_step *step);
void put_other_thread(const struct wording *w, const struct path_step *step);

/* verdict.c. The answer: what took how long, and why. */
void put_verdict(const struct explanation *e, struct buf *out);
/* Sentences that say what exactly is explained. */
void put_subject(const struct explanation *e, struct buf *out);
void put_report_command(const struct explanation *e, struct buf *out);
/* hot-functions.c: @lead, and "parse (80% of 99 samples)"; or nothing, with no samples. */
void put_hottest(const struct profile *profile, const char *lead, struct buf *out);
/* put-text.c: all that follows the verdict. */
void put_evidence(const struct explanation *e, struct buf *out);

/* The system call that a thread was in, by its event or by the stack; or NULL. Not trusted. */
const char *syscall_of(const struct state_detail *detail);
/* Where @step's thread waited, or where the thread that held it up was; or NULL. */
const struct stack_node *stack_of_step(const struct path_step *step);
/* Whether @step is large enough to be listed, or leads to the cause. */
bool is_worth_listing(const struct explanation *e, const struct path_step *step);

struct labelled_key {
	const char *key; /* in JSON: a stable interface */
	const char *label;
};

extern const struct labelled_key state_words[THREAD_STATE_COUNT], spike_words[SPIKE_PART_COUNT],
	interval_words[INTERVAL_KIND_COUNT];
