---- MODULE Margay ----
\* The values of margay's model language.
EXTENDS Integers, TLC

Other(Who) == IF Who = "client" THEN "server" ELSE "client"
Least(A, B) == IF A < B THEN A ELSE B
Greatest(A, B) == IF A < B THEN B ELSE A
SaturatingSub(A, B) == IF A < B THEN 0 ELSE A - B

\* A map is a function from the keys that it holds, and a key is a tuple.
Get(Map, Key, Absent) == IF Key \in DOMAIN Map THEN Map[Key] ELSE Absent
Put(Map, Key, Value) == (Key :> Value) @@ Map
Delete(Map, Key) == [Kept \in (DOMAIN Map) \ {Key} |-> Map[Kept]]

\* Where nothing asks whether a key is there, a key with the initial value need not make a new state.
Store(Map, Key, Value, Absent) == IF Value = Absent THEN Delete(Map, Key) ELSE Put(Map, Key, Value)

RECURSIVE SumOver(_, _)
SumOver(Map, Keys) ==
    IF Keys = {} THEN 0 ELSE LET One == CHOOSE Key \in Keys : TRUE IN Map[One] + SumOver(Map, Keys \ {One})
Sum(Map, First) == SumOver(Map, {Key \in DOMAIN Map : Key[1] = First})

\* Ranges are a set of runs, with inclusive bounds. No two runs of one key touch.
Run(Key, Low, High) == [key |-> Key, low |-> Low, high |-> High]
Meeting(Runs, Key, Low, High) == {R \in Runs : R.key = Key /\ R.low <= High /\ Low <= R.high}

RECURSIVE CountOver(_, _, _)
CountOver(Runs, Low, High) ==
    IF Runs = {} THEN 0
    ELSE LET One == CHOOSE R \in Runs : TRUE
         IN (Least(One.high, High) + 1 - Greatest(One.low, Low)) + CountOver(Runs \ {One}, Low, High)
Count(Runs, Key, Low, High) == IF Low > High THEN 0 ELSE CountOver(Meeting(Runs, Key, Low, High), Low, High)

Insert(Runs, Key, Low, High) ==
    IF Low > High THEN Runs
    ELSE LET Met == Meeting(Runs, Key, Low - 1, High + 1)
             Ends == {Low, High} \cup {R.low : R \in Met} \cup {R.high : R \in Met}
             Lowest == CHOOSE A \in Ends : \A B \in Ends : A <= B
             Highest == CHOOSE A \in Ends : \A B \in Ends : A >= B
         IN (Runs \ Met) \cup {Run(Key, Lowest, Highest)}

Remove(Runs, Key, Low, High) ==
    IF Low > High THEN Runs
    ELSE LET Met == Meeting(Runs, Key, Low, High)
             Parts == {Run(Key, R.low, Low - 1) : R \in Met} \cup {Run(Key, High + 1, R.high) : R \in Met}
         IN (Runs \ Met) \cup {R \in Parts : R.low <= R.high}
====
