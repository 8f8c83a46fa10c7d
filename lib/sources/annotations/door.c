#include "sources/annotations/door.h"

#include <errno.h>
#include <sys/epoll.h>

#include "annotate/door.h"

/* So that a flood of connections cannot keep the rings from being read. */
#define MOST_AT_ONCE 4096

static struct error *watch(const struct door *door, int fd)
{
	return epoll_ctl(door->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN })
		       ? error_os(errno, "epoll")
		       : NULL;
}

struct error *door_open(struct door *door, const struct invitation *invitation)
{
	struct sockaddr_un address;
	socklen_t len = door_address(invitation->door, &address);

	*door = (struct door){ invitation, epoll_create1(EPOLL_CLOEXEC),
			       socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) };
	if (door->epoll_fd < 0 || door->listen_fd < 0 ||
	    bind(door->listen_fd, (struct sockaddr *)&address, len) ||
	    listen(door->listen_fd, SOMAXCONN))
		return error_os(errno, "cannot open a socket for annotations");
	return watch(door, door->listen_fd);
}

/* Sets *@is_done unless it has not spoken yet. */
static struct error *hear(const struct door *door, int caller, door_visitor *visit, void *context,
			  bool *is_done)
{
	/* Room for one descriptor alone: the kernel closes any more. */
	union knock_control control = { 0 };
	struct knock knock = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &knock, sizeof(knock) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t len = recvmsg(caller, &message, MSG_CMSG_CLOEXEC);
	auto_close int fd = -1;
	struct ucred peer;

	*is_done = len >= 0 || errno != EAGAIN;
	if (len < 0 || control.header.cmsg_type != SCM_RIGHTS)
		return NULL;
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	if (knock.secret != door->invitation->secret ||
	    getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		return NULL;
	return visit(context, fd, peer.pid == getpid() ? knock.pid : peer.pid);
}

static void dismiss(struct door *door, size_t place)
{
	close(door->callers[place]);
	memmove(door->callers + place, door->callers + place + 1,
		(--door->caller_count - place) * sizeof(int));
}

struct error *door_admit(struct door *door, door_visitor *visit, void *context)
{
	bool is_done;

	for (size_t place = 0; place < door->caller_count; place += !is_done) {
		TRY(hear(door, door->callers[place], visit, context, &is_done));
		if (is_done)
			dismiss(door, place);
	}
	for (int i = 0; i < MOST_AT_ONCE; i++) {
		auto_close int caller =
			accept4(door->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (caller < 0 && errno != ECONNABORTED)
			return errno == EAGAIN ? NULL : error_os(errno, "cannot admit a process");
		TRY(hear(door, caller, visit, context, &is_done));
		if (is_done)
			continue;
		if (door->caller_count == MAX_CALLERS)
			dismiss(door, 0);
		TRY(watch(door, caller));
		door->callers[door->caller_count++] = take_fd(&caller);
	}
	return NULL;
}

void door_close(struct door *door)
{
	if (!door->invitation)
		return;
	while (door->caller_count)
		dismiss(door, door->caller_count - 1);
	fd_leave_scope(&door->listen_fd);
	fd_leave_scope(&door->epoll_fd);
}
