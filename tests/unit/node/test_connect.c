#include "tests/unit/node/ranks.h"

TEST(introducing_a_peer_again_gives_the_same_one_and_sends_nothing)
{
    ranks_open();
    weft_peer *first = alice.peer;
    assert_int_equal(rank_connect(&alice, &bob, false), WEFT_OK);
    assert_ptr_equal(alice.peer, first);
    assert_int_equal(rank_counters(&alice).packets_sent, 0);
}

TEST(ranks_on_one_host_use_loopback_whatever_backends_says)
{
    ranks_options.backends = "eth";
    require(rank_open(&alice, HERE) == WEFT_OK && rank_open(&bob, HERE) == WEFT_OK);
    assert_int_equal(rank_connect(&alice, &bob, true), WEFT_OK);
    network_set_link(false);
    ranks_pass(&alice, &bob, 100 * WEFT_KIB);
}

TEST(rank_reaches_itself)
{
    require(rank_open(&alice, HERE) == WEFT_OK);
    assert_int_equal(rank_connect(&alice, &alice, true), WEFT_OK);
    ranks_pass(&alice, &alice, 100 * WEFT_KIB);
}

TEST(no_backend_in_common_is_unreachable)
{
    ranks_options.backends = "eth";
    require(rank_open(&alice, HERE) == WEFT_OK);
    ranks_options.backends = "udp";
    require(rank_open(&bob, THERE) == WEFT_OK);
    assert_int_equal(rank_connect(&alice, &bob, false), WEFT_ERR_UNREACHABLE);
}

TEST(ranks_with_different_settings_find_what_they_share)
{
    require(rank_open(&alice, HERE) == WEFT_OK);
    ranks_options.backends = "udp";
    ranks_options.envelope_size = 256;
    ranks_options.udp_offload = false;
    require(rank_open(&bob, THERE) == WEFT_OK);
    assert_int_equal(rank_connect(&alice, &bob, false), WEFT_OK);
    ranks_pass(&alice, &bob, 100 * WEFT_KIB);
    assert_int_equal(rank_counters(&bob).rejected, 0);
}

TEST(hosts_on_different_ip_networks_are_still_tried)
{
    network_run(THERE, "ip address flush dev r0 && ip address add 10.99.0.2/24 dev r0");
    ranks_options.backends = "eth";
    ranks_open();
    ranks_pass(&alice, &bob, 8);
}

TEST(rail_that_leads_nowhere_does_not_hide_one_that_works)
{
    network_add_rail(1);
    network_run(HERE, "tc qdisc add dev r0 root pfifo limit 0");
    ranks_open();
    ranks_pass(&alice, &bob, 100 * WEFT_KIB);
    network_run(HERE, "tc -s qdisc show dev r0 | grep -q 'dropped [1-9]'");
}

TEST(contact_of_another_version_is_explained_and_fatal_only_if_weft_was_asked_for)
{
    uint8_t contact[WEFT_CONTACT_MAX];

    require(rank_open(&alice, HERE) == WEFT_OK);
    size_t length = weft_node_contact(alice.node, contact);
    contact[0]++;
    process_begin_capture();
    weft_status status = weft_node_connect(alice.node, 5, contact, length, false, &alice.peer);
    assert_contains(process_end_capture(), "rank 5 has another version of Weft");
    assert_int_equal(status, WEFT_ERR_PROTOCOL);
    alice.node->config.optional = true;
    assert_int_equal(weft_node_connect(alice.node, 5, contact, length, false, &alice.peer),
                     WEFT_ERR_UNREACHABLE);
}

TEST(greeting_all_makes_the_first_message_leave_at_once)
{
    static operation send;

    ranks_open();
    weft_node_greet_all(alice.node);
    assert_false(weft_node_has_used(alice.node, alice.peer));
    rank_compose(&alice, &send, 0, 8);
    assert_true(weft_node_try_send(alice.node, alice.peer, &send.request.message, false));
    ranks_poll_until(&bob, &bob.received, 1);
    assert_true(weft_node_has_used(alice.node, alice.peer));
    assert_true(weft_node_has_used(bob.node, bob.peer));
    weft_node_greet_all(bob.node);
}

TEST(greeting_all_ends_when_a_peer_cannot_be_reached)
{
    ranks_options.connect_timeout = 1;
    ranks_open();
    rank_close(&bob);
    process_begin_capture();
    weft_node_greet_all(alice.node);
    assert_contains(process_end_capture(), "no path to node1, rank 1");
    ranks_poll_until(&alice, &alice.aborts, 1);
}

int test_connect(void)
{
    const struct CMUnitTest tests[] = {
        RANKS_TEST(introducing_a_peer_again_gives_the_same_one_and_sends_nothing, "auto"),
        RANKS_TEST(ranks_on_one_host_use_loopback_whatever_backends_says, "auto"),
        RANKS_TEST(rank_reaches_itself, "auto"),
        RANKS_TEST(no_backend_in_common_is_unreachable, "auto"),
        RANKS_TEST(ranks_with_different_settings_find_what_they_share, "auto"),
        RANKS_TEST(hosts_on_different_ip_networks_are_still_tried, "auto"),
        RANKS_TEST(rail_that_leads_nowhere_does_not_hide_one_that_works, "auto"),
        RANKS_TEST(contact_of_another_version_is_explained_and_fatal_only_if_weft_was_asked_for,
                   "auto"),
        RANKS_TEST(greeting_all_makes_the_first_message_leave_at_once, "auto"),
        RANKS_TEST(greeting_all_makes_the_first_message_leave_at_once, "tcp"),
        RANKS_TEST(greeting_all_ends_when_a_peer_cannot_be_reached, "tcp"),
    };
    return cmocka_run_group_tests_name("connect", tests, NULL, NULL);
}
