/* world.h: hosts on a network, each with an engine that it polls as a process would. */
#ifndef SIM_WORLD_H
#define SIM_WORLD_H

#include "common/engine/state.h"
#include "common/report/trace_file.h"
#include "tests/sim/network.h"

#define SIM_DEVICES_MAX 6
#define SIM_HOSTS_MAX   4096

/* The devices of the default settings. */
enum {
    SIM_ETH,
    SIM_UDP,
    SIM_TCP, /* after sim_add_tcp */
};

typedef struct {
    weft_engine_config engine; /* the host fills in who it is, and the callbacks */
    unsigned device_count;     /* devices with the same index reach each other */
    weft_time delays[SIM_DEVICES_MAX];
    weft_probe_time probe_times[SIM_DEVICES_MAX];
    unsigned rails[SIM_DEVICES_MAX]; /* which link each device uses */
    sim_link link;                   /* what every link is like */
    weft_time lag;                   /* a poll comes up to this long after there is a reason */
    const char *trace;               /* a folder, in place of WEFT_SIM_TRACE */
} sim_settings;

/* What a host runs when it is not computing. */
typedef struct {
    void (*deliver)(void *context, const weft_message *message);
    weft_time (*step)(void *context); /* returns when to be run again, even if nothing arrives */
    void (*destroy)(void *context);
    void *context;
} sim_program;

typedef struct sim_host {
    struct sim_world *world;
    unsigned index; /* also its engine's name */
    sim_settings settings;
    sim_link links[SIM_DEVICES_MAX];
    sim_port ports[SIM_DEVICES_MAX];
    sim_program program;
    weft_engine engine;
    weft_trace_file trace;

    weft_time poll_at;
    weft_time paused_for;      /* in all */
    weft_time paused_until;    /* it does nothing at all. WEFT_NEVER once it has left */
    weft_time computing_until; /* it polls late and takes nothing, as the helper thread does */
    weft_time absence;         /* how long that was, until its next poll */
    weft_time leave_at;        /* once it is closing; or 0 */
    weft_time left_at;

    size_t peak_bytes; /* of the engine's pool */
    uint64_t peak_asked;
    unsigned notices[WEFT_NOTICE_UNDELIVERED + 1];
    unsigned failures;
    weft_status failure; /* the latest, and when it came */
    weft_time failed_at;
} sim_host;

typedef struct sim_world {
    uint64_t seed;
    sim_clock clock;
    sim_random random;
    sim_network network;
    sim_settings settings; /* for the hosts that are added next */
    uint64_t unfinished;   /* operations of the workload, begun or not */
    unsigned host_count;
    sim_host *hosts[SIM_HOSTS_MAX];
} sim_world;

/* The settings start as Weft's defaults, with eth and udp on a 10-gigabit link that drops nothing.
 */
sim_world *sim_world_create(uint64_t seed);

/* Fails if an engine has leaked. */
void sim_world_destroy(sim_world *world);

/* For the hosts that are added next: a third device, opened on demand for transfers of SIM_LARGE
 * bytes or more, as with `auto`. */
void sim_add_tcp(sim_world *world);
#define SIM_LARGE (64 * WEFT_KIB)

/* Likewise, but it is their only device, and so has index 0. */
void sim_use_only_tcp(sim_world *world);

/* Likewise: a second rail, with devices like those of the first, which they follow. */
void sim_add_rail(sim_world *world);

sim_host *sim_add_host(sim_world *world);
void sim_add_hosts(sim_world *world, unsigned count);

weft_address sim_address(const sim_host *host, unsigned device_id);

/* Tells `host` about `other`, as the launcher would. Harmless a second time. */
weft_peer *sim_introduce(sim_host *host, const sim_host *other);

/* Has the host poll soon. Call it after using its engine directly. */
void sim_wake(sim_host *host);

/* Replaces the faults of one of the host's links. */
void sim_set_link(sim_host *host, unsigned rail, sim_link_faults faults);

/* A span of WEFT_NEVER is for good. */
void sim_pause(sim_host *host, weft_time span);
void sim_compute(sim_host *host, weft_time span);

/* Finalizes: the host leaves once its peers know, or after SIM_LINGER. */
void sim_close(sim_host *host);
#define SIM_LINGER WEFT_S

void sim_run_for(sim_world *world, weft_time span);

#endif
