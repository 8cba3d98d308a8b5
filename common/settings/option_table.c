/* option_table.c: the rows of options.h. A released name, and what it accepts, never goes away. */
#include "common/base/packet.h"
#include "common/base/units.h"
#include "common/engine/engine.h"
#include "common/settings/options.h"

#define OPTION(field, kind, value)                                                                 \
    .name = #field, .offset = offsetof(weft_options, field), .type = WEFT_OPTION_##kind,           \
    .initial = (value)

/* Room for ob1's largest header and a little data. */
#define FRAGMENT_MIN 128
#define TIMEOUT_MAX  (UINT64_C(365) * 24 * 3600) /* a year, which cannot overflow as nanoseconds */
/* As a threshold, this stands for never. */
#define BYTES_MAX (SIZE_MAX > UINT32_MAX ? WEFT_MIB * WEFT_MIB : SIZE_MAX - 1)
/* A large message that moves in shorter pieces takes so long that the job seems to hang. */
#define PIECE_MIN WEFT_KIB

const weft_option weft_option_table[] = {
    {OPTION(backends, LIST, "auto"), .level = 1,
     .help =
         "How to reach other hosts: auto, or a comma list of eth (raw Ethernet, needs "
         "CAP_NET_RAW), udp, tcp and verbs. auto takes verbs on a hardware adapter, and "
         "otherwise eth for what fits one frame, where it can be "
         "opened, tcp for much data at once, and udp for the rest; it goes without any that the "
         "network does not pass. It is an error if a backend that is named cannot be opened."},
    {OPTION(if_include, LIST, ""), .level = 1,
     .help = "The only interfaces to use between hosts: a comma list of names and networks, "
             "such as eth0,ens*,192.168.0.0/16,fd00::/8. Each host must have one of them. Not "
             "together with "
             "btl_weft_if_exclude. If neither is set, btl/tcp's lists count."},
    {OPTION(if_exclude, LIST, ""), .level = 1,
     .help = "Interfaces never to use between hosts, written as for btl_weft_if_include. Loopback "
             "need not be listed, and a host need not have every name."},
    {OPTION(report, SWITCH, "0"), .most = 1, .level = 2,
     .help =
         "Whether MPI_Finalize prints a summary of the job's traffic, with any outliers and any "
         "setting that it shows to be bad. A rank that is sent SIGTERM prints its counters."},
    {OPTION(report_detail, WORD, "auto"), .words = "auto, brief, full", .level = 3,
     .help = "auto is one summary for the job. With the others each rank reports: full has a line "
             "for each path, and brief adds them up and leaves out counters that are 0."},
    {OPTION(report_json, LIST, ""), .level = 3,
     .help = "A file to which rank 0 writes the job's summary as JSON, whatever btl_weft_report "
             "says. Empty is none."},
    {OPTION(checksum, SWITCH, "auto"), .automatic = true, .most = 1, .level = 2,
     .help = "Whether every packet carries a CRC32C from rank to rank, and is dropped and sent "
             "again if that is wrong. auto leaves verbs to its adapters' own CRC. It is on between "
             "two ranks if either asks for it, and always on eth."},
    {OPTION(async_progress, SWITCH, "0"), .most = 1, .level = 2,
     .help = "Whether all transfers finish while both ranks are outside MPI, also those with "
             "gaps or of over 32m. All of Open MPI then takes locks."},
    {OPTION(wait, WORD, "spin"), .words = "spin, sleep", .level = 2,
     .help = "What a waiting rank does. With sleep it gives up its CPU while nothing arrives, "
             "which delays a message that it has waited long for."},
    {OPTION(preconnect, SWITCH, "0"), .most = 1, .level = 3,
     .help = "Whether MPI_Init opens the paths to every rank, so that no first message is slow, "
             "and a host that can only call out is reached. Idle TCP connections then stay open."},
    {OPTION(trace, LIST, ""), .level = 3,
     .help = "A folder in which each rank writes what happens to its paths, in up to 8 MiB of JSON "
             "lines. Empty is no trace."},
    {OPTION(rawsock, LIST, "auto"), .level = 3,
     .help = "The program that opens eth's sockets for a rank without CAP_NET_RAW: an absolute "
             "path, none, or auto for the weft-rawsock that was installed with Weft, if an "
             "administrator has enabled it."},
    {OPTION(port_min, NUMBER, "0"), .most = UINT16_MAX, .level = 2,
     .help = "The first UDP and TCP port to try, for firewalls. 0 takes any port, or one in "
             "btl/tcp's range if that is set."},
    {OPTION(port_range, NUMBER, "65535"), .least = 1, .most = UINT16_MAX, .level = 2,
     .help = "How many ports from btl_weft_port_min may be used. Each rank on a host needs one of "
             "each protocol."},
    {OPTION(traffic_class, NUMBER, "0"), .most = UINT8_MAX, .level = 3,
     .help =
         "The traffic class of udp, tcp and RoCE between hosts: the whole byte of the IP header, "
         "which is 4 times the DSCP. Raw frames cannot carry it, so unless it is 0, "
         "backends=auto goes without eth."},
    {OPTION(service_level, NUMBER, "0"), .most = 15, .level = 3,
     .help = "The service level of all that verbs sends."},
    {OPTION(connect_timeout, SECONDS, "20"), .most = TIMEOUT_MAX, .level = 3,
     .help =
         "Seconds to look for a first path to a peer before the job aborts. A rank that is "
         "stopped is waited for. Unless you change this, a host whose link seems broken is given "
         "btl_weft_peer_timeout. 0 is never."},
    {OPTION(peer_timeout, SECONDS, "300"), .most = TIMEOUT_MAX, .level = 3,
     .help = "Seconds that a peer, once reached, may take no data before the job aborts. A rank "
             "that computes still answers, and one that is stopped is waited for. 0 is never."},
    {OPTION(envelope_size, SIZE, "9000"), .least = WEFT_PACKET_MIN, .most = 63 * WEFT_KIB,
     .level = 4,
     .help = "Bytes in an envelope, which holds one packet. This is the largest tiny message with "
             "its headers; longer ones take several envelopes. On eth and udp the MTU lowers it."},
    {OPTION(envelope_count, NUMBER, "1024"), .least = 4, .most = 65536, .level = 4,
     .help = "Envelopes posted for eth and for udp on each interface, shared by all peers. It also "
             "caps the packets that one peer has in flight. Raise it if the report shows "
             "pool_overruns. For udp, net.core.rmem_max may lower it."},
    {OPTION(credit_window, SIZE, "1m"), .least = WEFT_KIB, .most = 256 * WEFT_MIB, .level = 5,
     .help = "Bytes of eager messages that one peer may send ahead of their delivery. It shrinks "
             "while more than 16 peers are sending, and grows up to four times while the program "
             "seldom polls. Raise it if the report of a sender shows credit_stalls."},
    {OPTION(transfer_budget, SIZE, "4m"), .least = 4 * WEFT_KIB, .most = 1024 * WEFT_MIB,
     .level = 5,
     .help =
         "Bytes of large messages that a rank asks for at once. Its peers take turns, and none "
         "gets more than half. Those that wait share about half as much again, by how fast they "
         "deliver. Lower it if many senders overflow a switch. While a rank computes, it keeps "
         "up to 8 times this of messages that it has yet to receive."},
    {OPTION(pin_threshold, SIZE, "auto"), .automatic = true, .most = BYTES_MAX, .level = 4,
     .help = "Bytes from which a large message is sent from the user's own pages, and not copied. "
             "auto is 64k for verbs, and has tcp copy at every size."},
    {OPTION(rcache_max_bytes, SIZE, "auto"), .automatic = true, .most = BYTES_MAX, .level = 4,
     .help =
         "Bytes of the user's memory that verbs keeps registered between transfers. auto is what "
         "the limit on locked memory (ulimit -l) leaves beside the envelopes, or 0 from Linux "
         "6.13, which takes the pages under a guard without notice. 0 keeps nothing."},
    {OPTION(tcp_threshold, SIZE, "64k"), .most = BYTES_MAX, .level = 5,
     .help =
         "Bytes from which a message, or a run of them, takes tcp, where udp could carry it too."},
    {OPTION(tcp_max_connections, NUMBER, "auto"), .automatic = true, .least = 2, .most = 65536,
     .level = 5,
     .help = "The most TCP connections of a rank on one interface: half that it makes, and half "
             "that it accepts. Beyond that udp is used, or else connections take turns. auto "
             "shares out a quarter of the limit on open files."},
    {OPTION(tcp_idle_timeout, SECONDS, "10"), .most = TIMEOUT_MAX, .level = 5,
     .help =
         "Seconds after which an unused TCP connection or verbs queue pair is closed. 0 is never."},
    {OPTION(coalesce, SWITCH, "1"), .most = 1, .level = 5,
     .help = "Whether a burst of non-blocking sends to one peer is packed into few packets. The "
             "first message never waits."},
    {OPTION(udp_offload, SWITCH, "1"), .most = 1, .level = 6,
     .help = "Whether udp has the kernel split and merge runs of packets (UDP_SEGMENT and "
             "UDP_GRO), where it can."},
    {OPTION(eth_max_ranks, NUMBER, "16"), .most = UINT32_MAX, .level = 6,
     .help = "The most ranks on a host with which backends=auto uses eth. Every rank's filter sees "
             "every frame, so with many ranks udp is quicker."},

    {OPTION(eager_limit, SIZE, "64k"), .least = FRAGMENT_MIN, .most = WEFT_MESSAGE_MAX, .level = 4,
     .standard = true,
     .help = "The largest message, with 56 bytes of headers (80 on Open MPI 5), that is sent "
             "without waiting for its receive. Larger ones are fetched straight into the "
             "receiver's buffer."},
    {OPTION(rndv_eager_limit, SIZE, "64k"), .most = WEFT_MESSAGE_MAX, .level = 4, .standard = true,
     .help = "Bytes of a large message that is not contiguous to send before its receive is "
             "matched. btl_weft_eager_limit lowers it."},
    {OPTION(max_send_size, SIZE, "124k"), .least = FRAGMENT_MIN, .most = WEFT_MESSAGE_MAX,
     .level = 4, .standard = true,
     .help = "Bytes in each later fragment of a large message that is not contiguous."},
    {OPTION(get_limit, SIZE, "0"), .or_zero = true, .least = PIECE_MIN, .most = SIZE_MAX,
     .level = 4, .standard = true, .help = "Bytes in one get. 0 is no limit."},
    {OPTION(put_limit, SIZE, "0"), .or_zero = true, .least = PIECE_MIN, .most = SIZE_MAX,
     .level = 4, .standard = true, .help = "Bytes in one put. 0 is no limit."},
    {OPTION(get_alignment, NUMBER, "0"), .most = 1, .level = 6, .standard = true,
     .help = "The alignment that a get needs. Weft needs none."},
    {OPTION(put_alignment, NUMBER, "0"), .most = 1, .level = 6, .standard = true,
     .help = "The alignment that a put needs. Weft needs none."},
    {OPTION(min_rdma_pipeline_size, SIZE, "auto"), .automatic = true, .most = SIZE_MAX, .level = 4,
     .standard = true,
     .help =
         "Bytes from which Open MPI registers a large message piece by piece, and moves it with "
         "puts. auto is never."},
    {OPTION(rdma_pipeline_send_length, SIZE, "0"), .most = 1024 * WEFT_MIB, .level = 4,
     .standard = true, .help = "Bytes of such a message that are sent in fragments, and not put."},
    {OPTION(rdma_pipeline_frag_size, SIZE, "4m"), .least = PIECE_MIN, .most = SIZE_MAX, .level = 4,
     .standard = true, .help = "Bytes in one put, where Open MPI moves a large message with puts."},
    {OPTION(flags, LIST, "send,inplace,put,get,atomics,fetching-atomics"), .level = 5,
     .standard = true,
     .help = "What Open MPI may ask of Weft. Leaving a word out takes that away, except for send. "
             "Open MPI's other flags have no effect."},
    {OPTION(latency, NUMBER, "5"), .most = UINT32_MAX, .level = 5, .standard = true,
     .help = "Microseconds, by which Open MPI orders BTLs of equal exclusivity. Weft measures its "
             "own paths."},
    {OPTION(bandwidth, NUMBER, "10000"), .most = UINT32_MAX, .level = 5, .standard = true,
     .help = "Mbit/s, by which Open MPI shares a large message among such BTLs."},
    {OPTION(exclusivity, NUMBER, "2048"), .most = UINT32_MAX, .level = 7, .standard = true,
     .help = "Weft's rank among BTLs. The default is above btl/tcp and below shared memory."},
    {0},
};
