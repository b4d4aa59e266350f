#!/usr/bin/env perl
# A subprocess check: a market order worth more than the first argument must be a limit order.
# Copy it and plugins.json to the plugin folder.
use strict;
use warnings;
use JSON::PP;
use Math::BigFloat;

my $most = Math::BigFloat->new($ARGV[0]);
$| = 1;    # Flush each answer, or Sibyl waits for it in vain.

while (my $line = <STDIN>) {
    my $order  = decode_json($line);
    my $answer = { allowed => JSON::PP::true };
    # Amounts are decimal strings. Without a price the value is null, and Sibyl refuses by itself.
    if ($order->{order_type} eq 'market' && $most < ($order->{value} // 0)) {
        $answer = {
            allowed => JSON::PP::false,
            reason  => 'market_order_too_large',
            message => "Above $most $order->{currency}, use a limit order.",
        };
    }
    $answer->{id} = $order->{id};
    print encode_json($answer), "\n";
}
