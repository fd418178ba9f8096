-- For Monit, whose configuration cannot hold these quotes.
select pg_terminate_backend(pid) from pg_stat_activity
where state = 'idle in transaction' and state_change < now() - interval '10 seconds';
