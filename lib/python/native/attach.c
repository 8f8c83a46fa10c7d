// SPDX-License-Identifier: MIT
/*
 * The hook in a process that was running already. Every event first passes attach_goes_on(), which
 * removes the hook once the recording has ended. The library stays loaded, for the next recording.
 */
#include "python/native/native.h"

#if HAS_MONITORING || defined(__clang_analyzer__)

#include <fcntl.h>
#include <sys/file.h>

#define NAP_US 1000
#define MOST_NAPS 2000
#define LOSSES_BETWEEN_CHECKS 4096

static _Atomic uint32_t attached_to; /* the recording, or 0 */
static __thread uint32_t thread_attached_to STATIC_TLS;
static char script[PATH_MAX];

/* The recorder holds a lock on the script. One that was killed has left the file behind. */
static bool is_recorder_alive(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return errno != ENOENT;

	bool is_alive = flock(fd, LOCK_SH | LOCK_NB);

	if (!is_alive)
		unlink(path);
	close(fd);
	return is_alive;
}

static bool is_abandoned(const struct producer *producer)
{
	static __thread uint32_t losses STATIC_TLS;

	return producer->is_stalled && !(losses++ % LOSSES_BETWEEN_CHECKS) &&
	       !is_recorder_alive(script);
}

bool attach_goes_on(void)
{
	const struct producer *producer = annotate_recorded();
	uint32_t recording = attached_to;

	if (producer && producer->header->recording == recording && !is_abandoned(producer)) {
		if (thread_attached_to != recording)
			calls_forget();
		thread_attached_to = recording;
		return true;
	}
	/* A thread that could get no ring knows nothing of the recording. */
	if (annotate_self->ring && atomic_exchange(&attached_to, 0))
		hook_remove();
	return false;
}

/* A process that has annotated before is switched on by the recorder, at about this moment. */
static bool wait_for_recorder(const char *script_path, uint32_t recording)
{
	for (int naps = 0; naps < MOST_NAPS && is_recorder_alive(script_path); naps++) {
		const struct producer *producer = annotate_recorded();

		if (producer && producer->header->recording == recording)
			return true;

		PyThreadState *thread = PyEval_SaveThread();

		usleep(NAP_US);
		PyEval_RestoreThread(thread);
	}
	return false;
}

bool attach_begin(const char *script_path, uint32_t recording, struct call_settings settings,
		  const char *included, const char *excluded)
{
	if (!wait_for_recorder(script_path, recording)) {
		PyErr_SetString(PyExc_RuntimeError,
				"it could not reach flyrec, or another flyrec is recording it");
		return false;
	}
	if (atomic_exchange(&attached_to, 0))
		hook_remove();
	snprintf(script, sizeof(script), "%s", script_path);
	call_settings.depth = settings.depth;
	call_settings.has_c_calls = settings.has_c_calls;
	call_settings.is_attached = true;
	if (!functions_begin(included, excluded) || !calls_begin())
		return false;
	attached_to = recording;
	if (hook_install(false))
		return true;
	attached_to = 0;
	return false;
}

#endif
