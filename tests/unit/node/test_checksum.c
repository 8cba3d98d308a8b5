/* test_checksum.c: checksum=1 between whole nodes. Packets are damaged on their way into the
 * backend, so that no check of the kernel's can notice. eth makes the checksum itself, after that
 * point, so test_eth.c damages its frames. */
#include "tests/unit/node/ranks.h"

#define MESSAGES 100

static operation operations[MESSAGES];
static uint8_t memory[1 + WEFT_MIB + 1];

/* Used only under alice's lock. */
static struct {
    weft_backend rows[WEFT_DEVICES_MAX];
    const weft_backend *real[WEFT_DEVICES_MAX];
    size_t packets;
    uint8_t copy[WEFT_MIB];
} damager;

/* Flips a bit of one packet in eight, and of every long one: in its head or in its body, by turns.
 */
static size_t send_with_damage(weft_device *device, const weft_address *to,
                               const weft_packet *packets, size_t count)
{
    const weft_backend *real = damager.real[device->backend - damager.rows];

    for (size_t i = 0; i < count; i++) {
        const uint8_t *dice = unit_noise() + 4 * (damager.packets++ % WEFT_MIB);
        weft_packet packet = packets[i];
        if (dice[0] % 8 == 0 || packet.is_long) {
            size_t span = dice[0] & 8 ? packet.head_length : weft_packet_length(&packet);
            require(span > 0);
            weft_packet_copy(damager.copy, &packet);
            damager.copy[weft_peek(dice + 1, 2) % span] ^= 1 << dice[3] % 8;
            packet.head = damager.copy;
            packet.body = damager.copy + packet.head_length;
            packet.pin = false;
        }
        if (real->send(device, to, &packet, 1) == 0)
            return i;
    }
    return count;
}

static void damage_what_alice_sends(void)
{
    const weft_devices *devices = &alice.node->devices;

    pthread_mutex_lock(&alice.node->lock);
    damager.packets = 0;
    for (size_t i = 0; i < devices->count; i++) {
        if (devices->items[i]->attr.guard == WEFT_GUARD_BACKEND)
            continue;
        damager.real[i] = devices->items[i]->backend;
        damager.rows[i] = *damager.real[i];
        damager.rows[i].send = send_with_damage;
        devices->items[i]->backend = &damager.rows[i];
    }
    pthread_mutex_unlock(&alice.node->lock);
}

static void survive_damage(const rank *asker)
{
    ranks_options.checksum.value = asker == &alice;
    require(rank_open(&alice, HERE) == WEFT_OK);
    ranks_options.checksum.value = asker == &bob;
    require(rank_open(&bob, THERE) == WEFT_OK);
    require(rank_connect(&alice, &bob, false) == WEFT_OK);
    require(rank_connect(&bob, &alice, false) == WEFT_OK);
    damage_what_alice_sends();

    for (size_t i = 0; i < MESSAGES; i++)
        rank_send(&alice, &operations[i], 0, i * i, false);
    ranks_poll_until(NULL, &bob.received, MESSAGES);
    ranks_poll_until(NULL, &operations[MESSAGES - 1].completions, 1);
    uint64_t damaged = rank_counters(&bob).damaged;
    assert_true(damaged > 0);

    weft_key key = weft_node_expose(alice.node, (void *)unit_noise(), WEFT_MIB, WEFT_ACCESS_READ);
    memset(memory, 0, sizeof memory);
    weft_node_get(bob.node, bob.peer,
                  rank_transfer(operations, (weft_span){memory + 1, WEFT_MIB, key, 0}));
    ranks_poll_until(NULL, &operations->completions, 1);
    assert_int_equal(operations->request.status, WEFT_OK);
    require(memcmp(memory + 1, unit_noise(), WEFT_MIB) == 0);
    assert_int_equal(memory[0] | memory[1 + WEFT_MIB], 0);
    assert_true(rank_counters(&bob).damaged > damaged);
    assert_true(rank_counters(&alice).resends > 0);
}

TEST(checksum_that_the_sender_asks_for_keeps_damage_from_the_program)
{
    survive_damage(&alice);
}

TEST(checksum_that_the_receiver_asks_for_keeps_damage_from_the_program)
{
    survive_damage(&bob);
}

int test_checksum(const char *backends)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(checksum_that_the_sender_asks_for_keeps_damage_from_the_program, backends),
        RANKS_TEST(checksum_that_the_receiver_asks_for_keeps_damage_from_the_program, backends),
    };
    if (strcmp(backends, "eth") == 0)
        return 0;
    return cmocka_run_group_tests_name("checksum", tests, NULL, NULL);
}
