/* json.c: all that is known, on one line. The manual page lists the keys. */
#include "common/base/json.h"

#include <inttypes.h>

#include "tools/status/job.h"

/* A negative one is null. */
static void print_number(FILE *out, const char *key, int32_t value)
{
    fprintf(out, value >= 0 ? ",\"%s\":%d" : ",\"%s\":null", key, value);
}

static void print_waits(FILE *out, const char *key, const weft_wait *waits, size_t count)
{
    fprintf(out, ",\"%s\":[", key);
    for (const weft_wait *wait = waits; wait < waits + count; wait++) {
        fprintf(out, "%s{\"send\":%s,\"collective\":%s", wait > waits ? "," : "",
                wait->is_send ? "true" : "false", wait->tag < WEFT_ANY ? "true" : "false");
        print_number(out, "peer", wait->peer);
        print_number(out, "tag", wait->tag);
        weft_json_member(out, "communicator", wait->communicator);
        fputc('}', out);
    }
    fputc(']', out);
}

static void print_rank(FILE *out, size_t number, const status_rank *rank)
{
    const weft_look *look = &rank->last.look;
    bool waits = rank->state == STATUS_WAITING;

    fprintf(out, "{\"rank\":%zu", number);
    weft_json_member(out, "host", rank->host);
    weft_json_member(out, "state", status_state_names[rank->state]);
    weft_json_member(out, "call", waits ? look->call : NULL);
    weft_json_figure(out, "outside_mpi_seconds",
                     rank->state == STATUS_OUTSIDE ? (double)status_time_outside(rank) / WEFT_S : 0,
                     1);
    print_waits(out, "waits", look->waits, waits ? look->wait_count : 0);
    print_waits(out, "arrived", look->arrived, waits ? look->arrived_count : 0);
    if (rank->answered)
        fprintf(out, ",\"bytes_sent\":%" PRIu64 ",\"resends\":%" PRIu64 "}", rank->last.bytes_sent,
                rank->last.counters.resends);
    else
        fputs(",\"bytes_sent\":null,\"resends\":null}", out);
}

void status_print_json(FILE *out, const status_job *job)
{
    const char *separator = "";

    fprintf(out, "{\"verdict\":{\"kind\":\"%s\",\"ranks\":[", status_kind_names[job->kind]);
    for (size_t rank = 0; rank < job->size; rank++) {
        if (!job->ranks[rank].blamed)
            continue;
        fprintf(out, "%s%zu", separator, rank);
        separator = ",";
    }
    fputc(']', out);
    weft_json_member(out, "text", job->verdict.string);
    fprintf(out, "},\"job\":%u,\"bytes_per_second\":%.0f,\"messages_per_second\":%.0f", job->id,
            job->bytes_a_second, job->messages_a_second);
    weft_json_member(out, "program", job->program);
    fputs(",\"ranks\":[", out);
    for (size_t rank = 0; rank < job->size; rank++) {
        fputs(rank ? "," : "", out);
        print_rank(out, rank, &job->ranks[rank]);
    }
    fputs("]}\n", out);
}
