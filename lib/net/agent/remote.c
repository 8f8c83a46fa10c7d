// SPDX-License-Identifier: MIT
/*
 * A remote machine has a thread that talks to its agent, and moves only forwards through four
 * states. SETTING_UP: it connects, and sends the request. READY: the agent is armed, which the
 * session's setup waits for. RECORDING: the agent has started, and its files arrive. ENDED: the
 * connection is closed; a failure leads here from any state.
 *
 * Only that thread changes the state. The session's thread asks for the start and the stop through
 * must_start and must_stop, and sends those commands itself where there is a link, which saves a
 * wake-up. The first failure is kept until the session's thread takes it.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/lines.h"
#include "format/guest-option.h"
#include "net/agent/remote-internal.h"
#include "net/transport/sockets.h"
#include "net/transport/ssh.h"

static struct remote *remote_of(struct source *source)
{
	return container_of(source, struct remote, source);
}

static bool wants_sync(const struct remote *remote)
{
	return remote->config->sync_period_ns != NO_SYNC;
}

void remote_enter(struct remote *remote, enum remote_state state)
{
	pthread_mutex_lock(&remote->lock);
	remote->state = MAX(remote->state, state);
	pthread_cond_broadcast(&remote->changed);
	pthread_mutex_unlock(&remote->lock);
	if (state == REMOTE_ENDED)
		eventfd_write(remote->config->alarm_fd, 1);
}

void remote_fail(struct remote *remote, struct error *err)
{
	pthread_mutex_lock(&remote->lock);
	remote->failure = error_first(remote->failure, error_wrap(err, "%s", remote->config->name));
	pthread_mutex_unlock(&remote->lock);
}

void remote_note_totals(struct remote *remote, struct received_file_totals totals)
{
	pthread_mutex_lock(&remote->lock);
	remote->totals = totals;
	pthread_mutex_unlock(&remote->lock);
}

struct error *remote_await_our_clock(struct remote *remote)
{
	while (!clock_board_read(&remote->our_clock).hertz) {
		if (remote->must_stop)
			return error_coded(EINTR, "interrupted");
		poll(&(struct pollfd){ remote->wake_fd, POLLIN }, 1, WAIT_TICK_MS);
		eventfd_read(remote->wake_fd, &(eventfd_t){ 0 });
	}
	return NULL;
}

struct error *remote_add_sample(struct remote *remote, struct clock_sample sample)
{
	struct event_clock ours = clock_board_read(&remote->our_clock);

	remote->alignment.ours_is_ns = event_clock_shows_ns(&ours);
	return alignment_add(&remote->alignment, sample);
}

/* Its times become ours, and so do the name of their clock and their way to the time of day. */
static struct error *amend(void *context, struct metadata *metadata)
{
	const struct remote *remote = context;

	if (!alignment_is_known(&remote->alignment))
		return NULL;
	TRY(alignment_store(&remote->alignment, metadata));
	if (remote->config->ts_offset)
		TRY(metadata_add_text_option(metadata, ID_OFFSET,
					     strf("%" PRId64, remote->config->ts_offset).text));
	metadata_remove_options(metadata, ID_TRACECLOCK);
	TRY(metadata_add_text_option(metadata, ID_TRACECLOCK, remote->clock_name));
	metadata_remove_options(metadata, ID_DATE);
	return *remote->date ? metadata_add_text_option(metadata, ID_DATE, remote->date) : NULL;
}

struct received_file_config remote_received_file_config(struct remote *remote)
{
	const struct remote_config *config = remote->config;
	struct file_sink_config file = config->file;

	file.sync_thread = &remote->sync_thread;
	return (struct received_file_config){ file, config->max_size, config->notifier, amend,
					      remote };
}

static struct error *connect_to_agent(struct remote *remote)
{
	const struct endpoint *endpoint = &remote->config->endpoint;
	int fd;
	struct error *err = socket_connect_to(endpoint, &remote->timeout, &fd);

	if (err && error_errno(err) == ECONNREFUSED)
		err = error_advise(
			err, "start 'flyrec agent' there, with %s; or use --ssh",
			endpoint->is_vsock
				? "--vsock"
				: "-N CLIENT, or --bind and --key, for a client on another machine");
	TRY(error_wrap(err, "port %u", endpoint->port));
	remote->connection = connection_over(fd, fd, &remote->timeout);
	return NULL;
}

static struct error *explain_no_response(const struct remote *remote, struct error *err)
{
	if (!err || (error_errno(err) != ECONNRESET && error_kind(err) != ERR_DAMAGED))
		return err;
	if (!remote->ssh)
		return error_advise(err, "the agent may be busy or not admit this host; a listener "
					 "takes -N, not -A");
	if (error_kind(err) == ERR_DAMAGED)
		return error_advise(err, "see that the login scripts there print nothing");
	error_free(err);
	return error_new(ERR_OS, "ssh ended before the agent answered; if flyrec is not on the "
				 "PATH there, name it with --agent-command");
}

static struct error *talk_to_agent(struct remote *remote)
{
	const struct remote_config *config = remote->config;
	struct agent_request request = { remote->alignment.our_id, .offers_ptp = wants_sync(remote),
					 .is_flyrec = true };
	struct agent_response response = { 0 };

	if (!config->trace_cmd_lacks)
		request.options = config->trace_cmd_options;
	if (!remote->ssh)
		TRY(connect_to_agent(remote));

	struct error *err = agent_handshake_ask(&remote->connection, config->key, &request);

	/* TLS has failed, and says why. */
	if (err && error_kind(err) == ERR_DAMAGED)
		return err;
	/* ssh may be asking for a password, and has limits of its own. */
	connection_allow(&remote->connection, !remote->ssh);
	if (!err)
		err = agent_handshake_await(&remote->connection, &response);

	auto_free void *owned = response.ports.list.items;

	TRY(explain_no_response(remote, err));
	if (response.ports.is_flyrec)
		return remote_run_with_flyrec(remote);
	if (config->key || remote->ssh)
		return error_new(ERR_DAMAGED, "the agent would send its events in the clear");
	if (config->trace_cmd_lacks)
		return error_new(ERR_UNSUPPORTED,
				 "the agent is trace-cmd's, which cannot do %s; run 'flyrec agent' "
				 "there",
				 config->trace_cmd_lacks);
	return remote_run_with_trace_cmd(remote, &response);
}

static void pass_ssh_errors_on(const struct remote *remote)
{
	auto_buf struct buf text = { 0 };
	char *room = remote->ssh_errors < 0 ? NULL : buf_reserve(&text, PIPE_BUF);
	ssize_t len = room ? read(remote->ssh_errors, room, PIPE_BUF) : 0;

	text.len = MAX(len, 0);

	struct lines lines = lines_of(&text);

	for (const char *line; (line = lines_next(&lines));)
		notify(remote->config->notifier, NOTICE_WARNING, "%s: %.*s", remote->config->name,
		       (int)strcspn(line, "\r"), line);
}

static void run(struct worker *worker)
{
	struct remote *remote = container_of(worker, struct remote, worker);
	auto_buf struct buf line = { 0 };

	remote_fail(remote, talk_to_agent(remote));
	connection_close(&remote->connection);
	pass_ssh_errors_on(remote);
	if (alignment_is_known(&remote->alignment) && remote->state == REMOTE_RECORDING) {
		alignment_describe(&remote->alignment, &line);
		notify(remote->config->log, NOTICE_INFO, "%s: %s", remote->config->name,
		       buf_string(&line));
	} else if (remote->alignment.samples.count && remote->state == REMOTE_RECORDING) {
		notify(remote->config->notifier, NOTICE_WARNING,
		       "%s: its file keeps its own clock, whose rate was never measured",
		       remote->config->name);
	}
	remote_enter(remote, REMOTE_ENDED);
}

static struct error *await_state(struct remote *remote, enum remote_state state)
{
	bool is_interrupted = false;

	pthread_mutex_lock(&remote->lock);
	while (remote->state < state && !is_interrupted) {
		sleep_one_tick(&remote->changed, &remote->lock, UINT64_MAX);
		is_interrupted = peer_timeout_is_interrupted(remote->config->timeout) &&
				 state != REMOTE_ENDED;
	}

	struct error *err = take_ptr(&remote->failure);

	pthread_mutex_unlock(&remote->lock);
	return err || !is_interrupted ? err : error_coded(EINTR, "interrupted");
}

static struct error *note_date(struct remote *remote, const struct metadata *metadata)
{
	const struct trace_option *date = metadata_option(metadata, ID_DATE);
	struct event_clock clock = { 0 };

	if (date) {
		snprintf(remote->date, sizeof(remote->date), "%s", date->data);
		return NULL;
	}
	TRY(event_clock_measure(&clock, remote->session));

	uint64_t now = event_clock_at(&clock, clock_read_ns(clock.reference_clock));

	snprintf(remote->date, sizeof(remote->date), "%" PRId64,
		 (int64_t)(clock_read_ns(CLOCK_REALTIME) - now) / (int64_t)NSEC_PER_USEC);
	return NULL;
}

static struct error *measure_our_clock(struct source *source)
{
	struct remote *remote = remote_of(source);

	return wants_sync(remote) ? clock_board_measure(&remote->our_clock, remote->session) : NULL;
}

/* By this option, readers find the files that belong with ours. */
static struct error *add_guest_option(const struct remote *remote, struct metadata *metadata)
{
	auto_buf struct buf body = { 0 };

	guest_option_encode(remote->config->name, remote->trace_id, NULL, remote->cpus, false,
			    &body);
	TRY(buf_check(&body));
	return metadata_add_option(metadata, ID_GUEST, body.data, body.len);
}

static struct error *remote_setup(struct source *source, const struct source_context *context)
{
	const struct metadata *metadata = context->metadata;
	struct remote *remote = remote_of(source);

	snprintf(remote->clock_name, sizeof(remote->clock_name), "[%s]",
		 metadata->buffers.count ? metadata->buffers.items->clock : "mono");
	if (remote->config->stores_date && wants_sync(remote))
		TRY(note_date(remote, metadata));
	TRY(measure_our_clock(source));
	eventfd_write(remote->wake_fd, 1);
	TRY(await_state(remote, REMOTE_READY));
	return add_guest_option(remote, context->metadata);
}

/* A flight recorder that has halted starts all sources again. A failure is the thread's to tell. */
static struct error *remote_start(struct source *source)
{
	struct remote *remote = remote_of(source);

	if (atomic_exchange(&remote->must_start, true))
		return NULL;
	if (remote->is_linked)
		error_free(link_send(remote->link, COMMAND_START, NULL));
	else
		eventfd_write(remote->wake_fd, 1);
	return NULL;
}

static struct error *remote_checkpoint(struct source *source, bool *changed)
{
	*changed = false;
	return measure_our_clock(source);
}

static struct error *remote_stop(struct source *source)
{
	struct remote *remote = remote_of(source);

	remote->must_stop = true;
	if (remote->is_linked && !atomic_exchange(&remote->has_sent_stop, true))
		error_free(link_send(remote->link, COMMAND_STOP, NULL));
	eventfd_write(remote->wake_fd, 1);
	return NULL;
}

static const struct source_ops remote_ops = {
	.setup = remote_setup,
	.start = remote_start,
	.checkpoint = remote_checkpoint,
	.idle_tick = measure_our_clock,
	.stop = remote_stop,
	.destroy = remote_stop,
};

static bool setup_is_given_up(void *context)
{
	const struct remote *remote = context;

	return remote->must_stop && remote->state == REMOTE_SETTING_UP;
}

static struct error *start_ssh(struct remote *remote)
{
	int ends[2] = { -1, -1 }, fd;

	if (remote->config->is_daemon && pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return error_os(errno, "pipe");
	remote->ssh_errors = ends[0];

	auto_close int errors = ends[1];

	TRY(ssh_start(remote->config->ssh.list.items, errors < 0 ? STDERR_FILENO : errors,
		      &remote->ssh, &fd));
	remote->connection = connection_over(fd, fd, &remote->timeout);
	return NULL;
}

static struct error *prepare(struct remote *remote)
{
	if (remote->wake_fd < 0)
		return error_os(errno, "eventfd");
	if (remote->config->ssh.list.count)
		TRY(start_ssh(remote));
	TRY(link_create(FROM_SENDER | FROM_AGENT, &remote->timeout, &remote->link));
	TRY(shared_thread_create(&remote->sync_thread, "flyrec-sync"));
	TRY(worker_create(&remote->worker, "flyrec-remote", run));
	remote->source = (struct source){ &remote_ops, .tid = remote->worker.tid,
					  .other_tids = { link_tid(remote->link),
							  remote->sync_thread.worker.tid } };
	worker_start(&remote->worker);
	return NULL;
}

struct error *remote_create(const struct remote_config *config, struct session *session,
			    struct remote **out)
{
	struct remote *remote = malloc(sizeof(*remote));

	if (!remote)
		return error_nomem();
	*remote = (struct remote){
		.config = config,
		.session = session,
		.timeout = { config->timeout->timeout_ns, setup_is_given_up, remote },
		.ssh_errors = -1,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.alignment.our_id = session_id(session),
		.connection = NO_CONNECTION,
	};

	struct error *err = prepare(remote);

	if (err)
		remote_destroy(remote);
	else
		*out = remote;
	return err;
}

struct source *remote_source(struct remote *remote)
{
	return &remote->source;
}

pid_t remote_ssh_pid(const struct remote *remote)
{
	return remote->ssh;
}

struct error *remote_await_start(struct remote *remote)
{
	return await_state(remote, REMOTE_RECORDING);
}

bool remote_has_ended(struct remote *remote)
{
	return remote->state == REMOTE_ENDED;
}

struct received_file_totals remote_totals(struct remote *remote)
{
	pthread_mutex_lock(&remote->lock);

	struct received_file_totals totals = remote->totals;

	pthread_mutex_unlock(&remote->lock);
	return totals;
}

unsigned remote_unasked_saves(const struct remote *remote)
{
	return remote->unasked_saves;
}

struct error *remote_save(struct remote *remote, uint64_t request_id, const char *path)
{
	auto_free char *copy = path ? strdup(path) : NULL;
	auto_buf struct buf body = { 0 };

	pthread_mutex_lock(&remote->lock);

	struct remote_save *save =
		request_id && (copy || !path) ? array_push(&remote->saves) : NULL;

	if (save)
		*save = (struct remote_save){ { request_id }, take_ptr(&copy) };
	pthread_mutex_unlock(&remote->lock);
	if (request_id && !save)
		return error_nomem();
	wire_u64(&body, request_id);
	wire_u32(&body, !!path);
	/* If the link is broken, the remote's end is the answer. */
	error_free(link_send(remote->link, COMMAND_SAVE, &body));
	return NULL;
}

bool remote_next_answer(struct remote *remote, struct remote_answer *out)
{
	struct remote_save *found = NULL;

	pthread_mutex_lock(&remote->lock);
	array_for_each(save, &remote->saves)
		if (!found && (save->is_answered || remote->state == REMOTE_ENDED))
			found = save;
	if (found) {
		*out = found->answer;
		if (!found->is_answered)
			out->failure = error_new(ERR_OS, "its recording has ended");
		out->failure = error_wrap(out->failure, "%s", remote->config->name);
		free(found->path);
		*found = remote->saves.items[--remote->saves.count];
	}
	pthread_mutex_unlock(&remote->lock);
	return found;
}

struct error *remote_finish(struct remote *remote, int *status)
{
	bool was_given_up = remote->must_stop || !remote_has_ended(remote);

	error_free(remote_stop(&remote->source));

	struct error *err = await_state(remote, REMOTE_ENDED);

	worker_join(&remote->worker);
	*status = remote->status;
	/* What ended one that was never started has been told, or came of our giving it up. */
	if (remote->must_start || !was_given_up)
		return err;
	error_free(err);
	*status = 0;
	return NULL;
}

void remote_destroy(struct remote *remote)
{
	struct remote_answer answer;

	if (!remote)
		return;
	while (remote_next_answer(remote, &answer)) {
		error_free(answer.failure);
		free(answer.message);
		free(answer.warning);
	}
	connection_close(&remote->connection);
	link_destroy(remote->link);
	shared_thread_end(&remote->sync_thread);
	if (remote->ssh)
		ssh_end(remote->ssh);
	fd_leave_scope(&remote->ssh_errors);
	fd_leave_scope(&remote->wake_fd);
	error_free(remote->failure);
	free(remote->saves.items);
	free(remote->alignment.samples.items);
	free(remote);
}
