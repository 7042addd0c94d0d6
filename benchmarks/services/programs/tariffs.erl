%% An HTTP server on port 8000, with a process for each connection. A request computes for ROUNDS, and calls the partner.
-module(tariffs).
-export([main/1]).

main([Backlog, Rounds]) ->
    {ok, Listener} = gen_tcp:listen(8000, [binary, {active, false}, {reuseaddr, true}, {backlog, list_to_integer(Backlog)}]),
    Pool = spawn(fun() -> lend([connect() || _ <- lists:seq(1, 32)]) end),
    accept(Listener, Pool, list_to_integer(Rounds)).

connect() ->
    {ok, Address} = inet:parse_address(os:getenv("PARTNER")),
    {ok, Partner} = gen_tcp:connect(Address, 80, [binary, {active, false}]),
    Partner.

lend(Idle) ->
    receive
        {take, Taker} when Idle =/= [] -> Taker ! hd(Idle), lend(tl(Idle));
        {give, Partner} -> lend([Partner | Idle])
    end.

accept(Listener, Pool, Rounds) ->
    {ok, Client} = gen_tcp:accept(Listener),
    spawn(fun() -> serve(Client, Pool, Rounds) end),
    accept(Listener, Pool, Rounds).

serve(Client, Pool, Rounds) ->
    case gen_tcp:recv(Client, 0) of
        {ok, _} ->
            price(Rounds, 1),
            ask_partner(Pool),
            gen_tcp:send(Client, <<"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n">>),
            serve(Client, Pool, Rounds);
        {error, _} ->
            gen_tcp:close(Client)
    end.

price(0, Price) -> Price;
price(Rounds, Price) -> price(Rounds - 1, (Price + Rounds) band 65535).

ask_partner(Pool) ->
    Pool ! {take, self()},
    Partner = receive Socket when is_port(Socket) -> Socket end,
    ok = gen_tcp:send(Partner, <<"GET / HTTP/1.1\r\nHost: partner\r\n\r\n">>),
    {ok, _} = gen_tcp:recv(Partner, 0),
    Pool ! {give, Partner}.
