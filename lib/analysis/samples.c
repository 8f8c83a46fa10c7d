// SPDX-License-Identifier: MIT
#include "analysis/samples.h"

#include "base/words.h"
#include "format/soft-names.h"

/* The first version of flyrec wrote this in place of CUT_FRAME. */
#define ELLIPSIS_FRAME "..."

/* Where the last frame of @text starts. C++ names have many '<', but none with spaces around it. */
static const char *last_frame(const char *text, size_t len)
{
	const size_t joint = strlen(FRAME_JOINT);

	for (const char *at = text + len; (at = memrchr(text, '<', at - text));)
		if (at > text && (size_t)(text + len - at) >= joint - 1 &&
		    !memcmp(at - 1, FRAME_JOINT, joint))
			return at - 1 + joint;
	return text;
}

/* JIT code is stored as "0xADDRESS" if its map was written only later. */
static void find_late_name(const struct sample_frames *frames, struct sample_frame *frame)
{
	char number[sizeof("0x") + 2 * sizeof(uint64_t)] = "";

	if (frame->len < strlen("0x0") || frame->len >= sizeof(number) ||
	    memcmp(frame->name, "0x", 2))
		return;
	memcpy(number, frame->name, frame->len);

	const struct user_name *known =
		user_names_find(frames->late_names, frames->pid, strtoull(number, NULL, 16));

	if (known)
		*frame = (struct sample_frame){ known->text, known->len };
}

bool sample_frames_next(struct sample_frames *frames, struct sample_frame *out)
{
	struct field_bytes *chain = frames->user.len ? &frames->user : &frames->kernel;

	if (!chain->len)
		return false;

	const char *text = (const char *)chain->data, *name = last_frame(text, chain->len);

	*out = (struct sample_frame){ name, text + chain->len - name, chain == &frames->kernel };
	chain->len = name == text ? 0 : name - text - strlen(FRAME_JOINT);
	if (unlikely(frames->late_names->list.count))
		find_late_name(frames, out);
	return true;
}

static bool is_named(const struct sample_frame *frame, const char *name)
{
	return frame->len == strlen(name) && !memcmp(frame->name, name, frame->len);
}

bool sample_frame_is_cut(const struct sample_frame *frame)
{
	return is_named(frame, CUT_FRAME) || is_named(frame, ELLIPSIS_FRAME);
}

/* The print format starts with the name of the perf event that was sampled. */
enum period_unit sample_period_unit(const struct scan_event *sample)
{
	const char *print_fmt = sample->type->format->print_fmt;

	if (!event_has(sample, SAMPLE_PERIOD))
		return PERIOD_UNKNOWN;
	if (has_prefix(print_fmt, "\"cpu-clock="))
		return PERIOD_NANOSECONDS;
	return has_prefix(print_fmt, "\"cycles=") ? PERIOD_CYCLES : PERIOD_UNKNOWN;
}

static bool mentions(struct field_bytes chain, const char *text)
{
	return chain.len && memmem(chain.data, chain.len, text, strlen(text));
}

bool sample_is_idle(const struct scan_event *sample)
{
	if (sample->pid)
		return false;

	struct sample_frames frames = sample_frames_of(sample);

	return !frames.user.len && !mentions(frames.kernel, "softirq") &&
	       !mentions(frames.kernel, "handle_irq_event");
}
