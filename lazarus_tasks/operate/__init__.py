"""What people and applications ask of Lazarus: control, status, explanations and replays."""
