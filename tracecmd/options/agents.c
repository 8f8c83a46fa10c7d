// SPDX-License-Identifier: MIT
#include "options/agents.h"

#include <inttypes.h>

#include "base/quantity.h"
#include "session/flight/names.h"

#define USUAL_SYNC_PERIOD NSEC_PER_SEC
#define LONGEST_AGENT_NAME 128

static struct error *add_agent(const char *text, void *field)
{
	struct agent_choices *agents = field;

	if (agents->list.count == MAX_AGENTS)
		return error_new(ERR_USAGE, "a recording has at most %d agents", MAX_AGENTS);

	struct agent_choice *agent = array_push(&agents->list);

	agents->takes_options = agent;
	return agent ? cli_string.parse(text, (void *)&agent->address) : error_nomem();
}

static struct error *no_agent_yet(void)
{
	return error_new(ERR_USAGE, "must come after the -A that it is for");
}

static struct error *set_name(const char *text, void *agents)
{
	struct agent_choice *agent = last_agent(agents);

	return agent ? cli_string.parse(text, (void *)&agent->name) : no_agent_yet();
}

static struct error *run_command_there(const char *text, void *agents)
{
	struct agent_choice *agent = last_agent(agents);

	return agent ? cli_flag.parse(text, &agent->runs_command) : no_agent_yet();
}

static struct error *use_ssh(const char *text, void *agents)
{
	return cli_flag.parse(text, &last_agent_or_all(agents)->uses_ssh);
}

static struct error *set_ssh_command(const char *text, void *agents)
{
	return cli_string.parse(text, (void *)&last_agent_or_all(agents)->ssh_command);
}

static struct error *set_agent_command(const char *text, void *agents)
{
	return cli_string.parse(text, (void *)&last_agent_or_all(agents)->agent_command);
}

static struct error *parse_sync_period(const char *text, void *field)
{
	struct agent_choices *agents = field;

	agents->has_sync_period = true;
	return parse_time_offset(text, NSEC_PER_MSEC, &agents->sync_period_ns);
}

#define VALUE(function) CLI_ACTION(CLI_VALUE, function)
#define NO_VALUE(function) CLI_ACTION(CLI_NO_VALUE, function)

const struct cli_option agent_options[] = {
	{ 'A', NULL, VALUE(add_agent), 0, "HOST[:PORT]",
	  "have this agent record what follows; a number is a vsock CID" },
	{ 0, "name", VALUE(set_name), 0, "NAME", "call its file trace-NAME.dat" },
	{ 0, "remote-command", NO_VALUE(run_command_there), 0, NULL,
	  "run the command there, as its -F and --python do" },
	{ 0, "ssh", NO_VALUE(use_ssh), 0, NULL,
	  "run the agent through ssh; HOST may have a USER@" },
	{ 0, "ssh-command", VALUE(set_ssh_command), 0, "WORDS", "run this in the place of ssh" },
	{ 0, "agent-command", VALUE(set_agent_command), 0, "WORDS",
	  "have ssh run this for flyrec, such as 'sudo flyrec'" },
	{ 0, "tsync-interval", VALUE(parse_sync_period), 0, "TIME",
	  "compare clocks this often (ms); 0 only twice, -1 never" },
	{ 0, "no-fifos", &cli_ignored_flag, 0, NULL, "has no effect: flyrec never uses FIFOs" },
	{ 0, "nofifos", &cli_ignored_flag },
	{ 0 },
};

static struct error *build_ssh_command(const struct agent_choices *agents,
				       struct agent_choice *agent, const char *user,
				       size_t user_len)
{
	const struct endpoint *endpoint = &agent->config.endpoint;
	struct word_list *words = &agent->config.ssh;
	const char *ssh = agent->ssh_command ? agent->ssh_command : agents->all.ssh_command;
	const char *flyrec =
		agent->agent_command ? agent->agent_command : agents->all.agent_command;
	auto_buf struct buf word = { 0 };

	TRY(word_list_split(words, ssh ? ssh : "ssh"));
	if (!words->list.count)
		return error_new(ERR_USAGE, "--ssh-command names no program");
	/* A terminal would mangle the bytes. */
	TRY(word_list_add(words, "-T"));
	if (endpoint->has_port)
		TRY(word_list_add(words, strf("-p%u", endpoint->port).text));
	TRY(word_list_add(words, "--"));
	buf_printf(&word, "%.*s%s", (int)user_len, user, endpoint->host);
	TRY(word_list_add(words, buf_string(&word)));
	TRY(word_list_add(words, flyrec ? flyrec : "flyrec"));
	TRY(word_list_split(words, "agent --stdio"));
	if (!agent->config.timeout->timeout_ns)
		return word_list_add(words, "--notimeout");
	return word_list_add(
		words, strf("--timeout=%" PRIu64 "ns", agent->config.timeout->timeout_ns).text);
}

static struct error *check_ssh_is_unused(const struct agent_choice *agent)
{
	if (agent->ssh_command || agent->agent_command)
		return error_new(ERR_USAGE, "--ssh-command and --agent-command need --ssh");
	return NULL;
}

/* [NAME@]HOST[:PORT], where NAME is the user if it is for ssh. */
static struct error *validate_address(const struct agent_choices *agents,
				      struct agent_choice *agent)
{
	struct endpoint *endpoint = &agent->config.endpoint;
	const char *text = agent->address + strspn(agent->address, " \t");
	const char *at = strrchr(text, '@'), *host = at ? at + 1 : text;

	agent->uses_ssh |= agents->all.uses_ssh;
	TRY(endpoint_parse(host, endpoint));
	if (agent->name)
		buf_puts(&agent->own_name, agent->name);
	else if (at > text && !agent->uses_ssh)
		buf_append(&agent->own_name, text, at - text);
	else
		buf_puts(&agent->own_name, endpoint->host);
	agent->config.name = buf_string(&agent->own_name);
	if (strchr(agent->config.name, '/') || agent->own_name.len > LONGEST_AGENT_NAME)
		return error_new(ERR_USAGE,
				 "'%s' cannot be part of a file's name; give another with --name",
				 agent->config.name);
	if (agent->uses_ssh)
		return build_ssh_command(agents, agent, text, host - text);
	TRY(check_ssh_is_unused(agent));
	endpoint->is_vsock = endpoint_host_is_number(endpoint);
	endpoint->port = endpoint->has_port ? endpoint->port : AGENT_PORT;
	return NULL;
}

static struct error *validate_file(const struct agent_choices *agents, struct agent_choice *agent,
				   const struct file_sink_config *file)
{
	scoped(output_file) struct output_file *output = NULL;
	auto_buf struct buf first = { 0 };

	array_for_each(other, &agents->list)
		if (other < agent && !strcmp(other->config.name, agent->config.name))
			return error_new(ERR_USAGE,
					 "two agents are called %s; name one with --name",
					 agent->config.name);
	if (file->cpu_cap && (agent->config.is_flight_recorder || agents->is_one_shot))
		return error_new(ERR_USAGE,
				 "-m is for events that are written as they come, and these "
				 "stay in the kernel's buffers, which -b sizes");
	TRY(agent_path(agent->config.name, file->path, &agent->path));
	agent->config.file = *file;
	agent->config.file.path = buf_string(&agent->path);
	if (agent->config.is_flight_recorder)
		TRY(save_names_next(&(struct save_names){ agent->config.file.path }, &first));
	return output_file_open(first.len ? buf_string(&first) : agent->config.file.path,
				file->owner, NULL, &output);
}

static struct error *validate_options(struct agent_choices *agents, struct agent_choice *agent,
				      const char *clock)
{
	struct remote_config *config = &agent->config, *all = &agents->all.config;
	struct buf *lacks =
		agent->trace_cmd_lacks.len ? &agent->trace_cmd_lacks : &agents->all.trace_cmd_lacks;

	if (!config->request.options.list.count)
		return error_new(ERR_USAGE, "there is nothing to record there; its -e and other "
					    "options go after it, as does --preset default");
	config->is_flight_recorder |= all->is_flight_recorder;
	config->stores_date = all->stores_date;
	config->trace_cmd_lacks = lacks->len ? buf_string(lacks) : NULL;
	TRY(word_list_append(&config->request.options, &all->request.options));
	TRY(word_list_append(&config->trace_cmd_options, &all->trace_cmd_options));
	if (agent->has_clock)
		return NULL;
	TRY(word_list_split(&config->request.options, "-C mono"));
	TRY(word_list_add(&config->trace_cmd_options, "-C"));
	return word_list_add(&config->trace_cmd_options, clock);
}

static void validate_sync(const struct agent_choices *agents, struct remote_config *config)
{
	config->has_chosen_period = agents->has_sync_period;
	config->request.wants_sync = agents->sync_period_ns >= 0;
	if (!agents->has_sync_period)
		config->sync_period_ns = USUAL_SYNC_PERIOD;
	else
		config->sync_period_ns =
			config->request.wants_sync ? (uint64_t)agents->sync_period_ns : NO_SYNC;
}

static struct error *validate_agent(struct agent_choices *agents, struct agent_choice *agent,
				    const struct peer_args *peer,
				    const struct file_sink_config *file, struct record_args *record)
{
	const char *clock = record->sources.ftrace.clock;
	struct remote_config *config = &agent->config;

	config->timeout = &peer->timeout;
	config->on_output = print_remote_output;
	config->max_size = peer->max_size;
	config->ts_offset = record->recording.session.ts_offset;
	config->request.takes_requests = record->name;
	TRY(validate_address(agents, agent));
	config->key = agent->uses_ssh ? NULL : peer->key;
	/* The common one is not read again, since it may come from a pipe. */
	if (agent->key_path && !agent->uses_ssh && strcmp(agent->key_path, peer->key_path)) {
		struct notifier notifier = stderr_notifier(&record->verbosity);

		TRY(peer_key_load(agent->key_path, &notifier, &agent->key));
		config->key = &agent->key;
	}
	validate_sync(agents, config);
	TRY(validate_options(agents, agent, clock ? clock : "mono"));
	if (record->recording.session.is_armed)
		config->trace_cmd_lacks = "--armed";
	return validate_file(agents, agent, file);
}

static struct error *hand_command_over(struct agent_choices *agents, char ***command)
{
	struct agent_choice *runner = NULL;

	array_for_each(agent, &agents->list) {
		if (!agent->runs_command)
			continue;
		if (runner || !**command)
			return error_new(
				ERR_USAGE,
				"--remote-command, -F, --python and --user after -A have "
				"that agent run the command; give one command, to one agent");
		runner = agent;
	}
	if (!runner)
		return NULL;
	runner->config.trace_cmd_lacks = "a command";
	for (; **command; ++*command)
		TRY(word_list_add(&runner->config.request.command, **command));
	return NULL;
}

static struct error *check_local_options(const struct agent_choices *agents,
					 const struct record_args *record, bool has_lost_command)
{
	const struct cli_option *option = agents->first_local_option;

	if (record->recording.session.may_be_empty && option)
		return error_new(
			ERR_USAGE,
			"%s is for this machine, where nothing is recorded; put it after -A",
			option->letter ? strf("-%c", option->letter).text
				       : strf("--%s", option->name).text);
	if (has_lost_command &&
	    (record->sources.ftrace.only_workload || record->recording.command.user ||
	     record->sources.annotations.python.is_wanted))
		return error_new(ERR_USAGE,
				 "the command runs on one machine; give -F, --python and "
				 "--user either before -A or after it");
	return NULL;
}

struct error *agent_choices_validate(struct agent_choices *agents, const struct peer_args *peer,
				     const struct file_sink_config *file,
				     struct record_args *record, char ***command)
{
	struct ftrace_config *ftrace = &record->sources.ftrace;
	bool had_command = **command, uses_ssh = false;

	if (!agents->list.count && (agents->all.uses_ssh || agents->has_sync_period))
		return error_new(ERR_USAGE, "--ssh and --tsync-interval are for an agent; add -A");
	array_for_each(agent, &agents->list) {
		TRY(error_wrap(validate_agent(agents, agent, peer, file, record), "-A %s",
			       agent->address));
		uses_ssh |= agent->uses_ssh;
	}
	if (!uses_ssh)
		TRY(check_ssh_is_unused(&agents->all));
	if (!agents->list.count)
		return NULL;
	TRY(hand_command_over(agents, command));
	array_for_each(agent, &agents->list)
		TRY(agents_add(&agents->agents, &agent->config, agent->runs_command));
	agents->agents.machines.is_one_shot = agents->is_one_shot;
	record->agents = &agents->agents;
	record->recording.session.may_be_empty = !sources_are_wanted(&record->sources);
	if (record->recording.session.may_be_empty && ftrace->clock &&
	    strcmp(ftrace->clock, "mono"))
		print_message("nothing is recorded here, so the agents' files show this machine's "
			      "mono; a -C after -A chooses the clock there");
	if (!ftrace->clock && !ftrace->tsc2nsec)
		ftrace->clock = "mono";
	return check_local_options(agents, record, had_command && !**command);
}

static void agent_release(struct agent_choice *agent)
{
	link_request_release(&agent->config.request);
	word_list_release(&agent->config.trace_cmd_options);
	word_list_release(&agent->config.ssh);
	buf_release(&agent->own_name);
	buf_release(&agent->path);
	buf_release(&agent->trace_cmd_lacks);
}

void agent_choices_release(struct agent_choices *agents)
{
	array_for_each(agent, &agents->list)
		agent_release(agent);
	agent_release(&agents->all);
	agents_release(&agents->agents);
	free(agents->list.items);
}
