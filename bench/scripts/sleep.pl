# The slow function: waits ARGV[0] seconds, times $SLOWDOWN, and answers with
# the line's length. It creates the file $MARK when its first record comes.
use strict;

$| = 1;
my $pause = $ARGV[0] * ($ENV{SLOWDOWN} // 1);
while (my $record = <STDIN>) {
    if ($. == 1 && $ENV{MARK}) {
        open(my $mark, '>', $ENV{MARK}) or die "$ENV{MARK}: $!";
    }
    select(undef, undef, undef, $pause);
    my ($text) = $record =~ /"text": ?"([^"]*)"/ or die "no text in $record";
    my ($line) = $record =~ /"_line": ?(\d+)/;
    print '{"_line":', $line, ',"weight":', length($text), "}\n";
}
