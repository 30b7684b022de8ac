// Everything that can happen in a story.
#pragma once

#include "story/stage.h"

namespace hubtether::sim {

// sources.cpp
std::vector<Address> source_addresses(const Setup& setup);  // of all that may exist on a hub
void create_sources(Stage& stage);
void edit(Stage& stage, HubId hub);
void edit_active(Stage& stage);
void edit_standby(Stage& stage);
void revert(Stage& stage);
void add_note(Stage& stage);
void edit_set_options(Stage& stage);
void drop_under_upsert(Stage& stage);
void edit_upward(Stage& stage);
void move_object(Stage& stage);
void delete_and_restore(Stage& stage);
void wipe(Stage& stage);
void relocate_source(Stage& stage);
void copy_sources(Stage& stage, HubId from, HubId to);
void erase_sources(Stage& stage, HubId hub);

// rollouts.cpp
void create_applications(Stage& stage);
void edit_application(Stage& stage, HubId hub);
void roll_back(Stage& stage);
void withdraw(Stage& stage);
void set_and_ship(Stage& stage);
void take_over_without_value(Stage& stage);
void unset_value(Stage& stage);
void drift_application(Stage& stage);
void mend_value(Stage& stage);

// standby.cpp
void copy_source(Stage& stage, HubId from, HubId to, const Address& address);
void mirror(Stage& stage, HubId to, const Address& address);
void mirror_later(Stage& stage, HubId hub, const Address& address);
void stall_copier(Stage& stage);
void take_over_behind(Stage& stage);
void sleep_through_changes(Stage& stage);

// backups.cpp
void restore_hub(Stage& stage);

// copies.cpp
void drift(Stage& stage);
void mirror_uploads(Stage& stage);

// records.cpp
void create_records(Stage& stage);
void promote(Stage& stage, HubId hub);
void fail_over_to(Stage& stage, HubId to);
void fail_over(Stage& stage);
void promote_again(Stage& stage);
void drop_claim(Stage& stage);
void pause_sync(Stage& stage);
void relocate(Stage& stage);
void mend_claims(Stage& stage);

// outages.cpp
void cut(Stage& stage, ServerId server);
void cut_server(Stage& stage);
void cut_active(Stage& stage);
void cut_node(Stage& stage);
void slow_down(Stage& stage);
void throttle(Stage& stage);
void fail_later_pages(Stage& stage);
void hold_back_watch(Stage& stage);
void silence_watch(Stage& stage);
void end_watch(Stage& stage);
void compact(Stage& stage);

// operations.cpp
void crash(Stage& stage);
void terminate(Stage& stage);
void stall(Stage& stage);
void lose_state(Stage& stage);
void reload(Stage& stage);
void approve(Stage& stage);
void approve_untimed(Stage& stage);
void pin(Stage& stage);
void restart_during_pin(Stage& stage);
void unpin(Stage& stage);
void pause_worker(Stage& stage);

}  // namespace hubtether::sim
