/* The client's side of a recording by trace-cmd's agent, which starts as soon as it is set up. */
#include <errno.h>
#include <sys/eventfd.h>

#include "base/words.h"
#include "net/agent/remote-internal.h"
#include "net/landing/description.h"
#include "net/stock/inlets.h"
#include "net/stock/ptp.h"

struct stock_talk {
	struct remote *remote;
	struct connection *control;
	struct connection sync;
	uint64_t next_sync;
	struct inlets inlets;
	struct landing *landing;
};

static struct error *take_sample(struct stock_talk *talk)
{
	const struct remote_config *config = talk->remote->config;
	struct event_clock ours = clock_board_read(&talk->remote->our_clock);
	struct clock_sample sample;

	if (talk->sync.in < 0)
		return NULL;
	TRY(error_wrap(ptp_measure(&talk->sync, &ours, &sample), "time sync"));
	if (config->sync_period_ns && config->has_chosen_period)
		talk->next_sync = clock_now_ns() + config->sync_period_ns;
	TRY(remote_add_sample(talk->remote, sample));
	return talk->landing ? landing_refresh(talk->landing) : NULL;
}

static struct error *begin_sync(struct stock_talk *talk, uint32_t port)
{
	struct remote *remote = talk->remote;
	struct side_ports ports;
	int fd;

	if (remote->config->sync_period_ns == NO_SYNC)
		return NULL;
	if (!port) {
		notify(remote->config->notifier, NOTICE_WARNING,
		       "%s: the agent declines time sync, so its times stay its own",
		       remote->config->name);
		return NULL;
	}
	TRY(side_ports_init(&ports, talk->control->in));
	TRY(side_port_connect(&ports, SOCK_STREAM, port, &remote->patience, &fd));
	talk->sync = connection_over(fd, fd, &remote->patience);
	TRY(remote_await_our_clock(remote));
	return take_sample(talk);
}

static struct error *land(struct stock_talk *talk)
{
	struct remote *remote = talk->remote;
	const struct landing_config config = remote_landing_config(remote);
	auto_metadata struct metadata metadata = { 0 };
	auto_buf struct buf bytes = { 0 };
	struct file_format unused;

	TRY(stock_receive_metadata(talk->control, &bytes));
	TRY(description_decode(&bytes, &metadata, &unused));
	metadata.cpu_count = MAX(metadata.cpu_count, remote->cpus);
	remote->alignment.theirs_is_ns = !words_have("x86-tsc ppc-tb tsc2nsec uptime counter",
						     metadata.buffers.items->clock);
	return landing_create(&config, &metadata, &talk->landing);
}

static struct error *set_up(struct stock_talk *talk, const struct agent_response *response)
{
	struct remote *remote = talk->remote;

	remote->trace_id = response->trace_id;
	remote->cpus = response->ports.list.count;

	struct error *err = begin_sync(talk, response->sync_port);

	if (!err)
		err = land(talk);
	if (err && (error_errno(err) == ECONNRESET || error_errno(err) == ECONNREFUSED))
		return error_advise(err,
				    "trace-cmd's agent says only in its own log why it refuses");
	TRY(err);
	return inlets_connect(&talk->inlets, talk->control, &response->ports);
}

/* Sets *@is_closed when the agent has said so. */
static struct error *pump(struct stock_talk *talk, bool *has_moved, bool *is_closed)
{
	struct remote *remote = talk->remote;
	struct pollfd polls[] = { { talk->control->in, POLLIN }, { remote->wake_fd, POLLIN } };

	TRY(inlets_pump(&talk->inlets, talk->landing, polls, ARRAY_SIZE(polls), has_moved));
	if (polls[1].revents)
		eventfd_read(remote->wake_fd, &(eventfd_t){ 0 });
	if (remote->must_start && remote->state < REMOTE_RECORDING) {
		TRY(landing_publish(talk->landing));
		remote_enter(remote, REMOTE_RECORDING);
	}
	remote_note_totals(remote, landing_totals(talk->landing));
	return polls[0].revents ? stock_attend(talk->control, STOCK_CLOSE_RESP, is_closed) : NULL;
}

static struct error *record(struct stock_talk *talk)
{
	bool has_moved, is_closed = false;

	remote_enter(talk->remote, REMOTE_READY);
	do {
		TRY(pump(talk, &has_moved, &is_closed));
		if (is_closed)
			return error_new(ERR_DAMAGED, "the agent ended the recording by itself");
		if (clock_now_ns() >= talk->next_sync)
			TRY(take_sample(talk));
	} while (!talk->remote->must_stop);
	return NULL;
}

static struct error *close_down(struct stock_talk *talk)
{
	const struct patience *patience = &talk->remote->patience;
	bool has_moved = true;

	connection_allow(talk->control, 1);
	TRY(stock_send(talk->control, STOCK_CLOSE, NULL, 0));
	/* The first sample still lines the two up. */
	warn_if_failed(talk->remote->config->notifier,
		       error_wrap(take_sample(talk), "%s", talk->remote->config->name));
	if (talk->sync.in >= 0)
		error_free(ptp_stop(&talk->sync));

	struct wait_limit limit;

	for (bool is_closed = false; !is_closed;) {
		if (has_moved)
			limit = wait_limit_of(patience, METADATA_TIMEOUTS);
		TRY(wait_limit_check(&limit));
		TRY(pump(talk, &has_moved, &is_closed));
	}
	return NULL;
}

static struct error *finish(struct stock_talk *talk, struct error *err)
{
	struct remote *remote = talk->remote;
	auto_buf struct buf line = { 0 };

	if (!landing_is_published(talk->landing))
		return err;
	if (!err || error_errno(err) == ECONNRESET)
		err = error_first(err,
				  inlets_drain(&talk->inlets, talk->landing, &remote->patience));
	err = error_first(err, landing_finish(talk->landing, err));
	remote_note_totals(remote, landing_totals(talk->landing));
	TRY(error_advise(err, "%s holds what arrived until then", landing_path(talk->landing)));
	landing_describe(talk->landing, &line);
	notify(remote_totals(remote).lost ? remote->config->notifier : remote->config->log,
	       NOTICE_ERROR, "%s: %s", remote->config->name, buf_string(&line));
	return NULL;
}

struct error *remote_run_with_stock(struct remote *remote, const struct agent_response *response)
{
	struct stock_talk talk = { remote, &remote->connection, NO_CONNECTION, UINT64_MAX };
	struct error *err = set_up(&talk, response);

	if (!err) {
		err = record(&talk);
		err = finish(&talk, err ? err : close_down(&talk));
	}
	connection_close(&talk.sync);
	inlets_release(&talk.inlets);
	landing_destroy(talk.landing);
	return err;
}
