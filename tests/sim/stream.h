/* stream.h: a lossless device, as the tcp backend is.
 *
 * Two ports have a connection, which delivers in order and refuses packets while a link's
 * `send_queue` of bytes is unread. It runs at the slower link's rate, whatever else the links
 * carry. A long packet's body is stored piece by piece, and if pinned is only then read from the
 * sender. Packets are lost by a reset, or by a filter or an outage, as if no connection could be
 * made.
 *
 * A device that can probe reports stalls, as tcp does. One that cannot lets a connection time out
 * on frames that are dropped, and reports them as too big, as verbs does. */
#ifndef SIM_STREAM_H
#define SIM_STREAM_H

#include "common/engine/state.h"
#include "tests/sim/network.h"

#define SIM_FRAME_MTU 9000 /* of every interface */

/* As a backend's send: returns how many packets were taken. */
size_t sim_stream_send(sim_port *from, sim_port *to, const weft_packet *packets, size_t count);

/* Gives the engine some of what has arrived, and the events. Returns when there is more. */
weft_time sim_stream_read(sim_port *port, weft_engine *engine);

/* Breaks the ports' connection, if they have one. Each way loses some suffix of what is unread,
 * which may begin inside a long packet. */
void sim_stream_reset(sim_port *one, sim_port *other);

/* The same, at `one`'s next read: its engine may be inside a packet of this very connection. */
void sim_stream_disconnect(sim_port *one, sim_port *other);

/* As a backend's calls of these names. */
void sim_stream_reconnect(sim_port *from, sim_port *to, bool reset);
bool sim_stream_probe(sim_port *from, sim_port *to, unsigned mtu);

/* The MTU of the ports' connection, or 0 if they have none. */
unsigned sim_stream_mtu(sim_port *one, sim_port *other);

/* Pinned bodies in this memory keep what it holds now, as the kernel keeps unmapped pages. */
void sim_stream_unpin(sim_network *network, const uint8_t *memory, size_t length);

void sim_stream_destroy_all(sim_port *port);

#endif
